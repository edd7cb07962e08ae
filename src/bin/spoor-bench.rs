//! The benchmark suite.

fn main() -> std::process::ExitCode {
    bench_suite::main()
}
