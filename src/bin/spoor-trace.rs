//! The inspector.

fn main() -> std::process::ExitCode {
    inspector::main()
}
