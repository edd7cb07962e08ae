//! Who runs the programs, and with what command. Compiling ahead of time is not counted against anyone.

use crate::programs::Program;
use crate::{Arguments, Rival, about};
use clap::ValueEnum;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use tracer::Passes;

const BATCH: [&str; 2] = ["-Q", "--batch"];

enum Kind {
    /// With this setting.
    Spoor(Option<(&'static str, &'static str)>),
    Rival(Rival),
}

pub struct Contestant {
    pub name: String,
    executable: PathBuf,
    kind: Kind,
}

/// spoor and then the others, and a line for each rival that is not installed.
pub fn find(arguments: &Arguments) -> io::Result<(Vec<Contestant>, Vec<String>)> {
    let runner = std::env::current_exe()?.with_file_name("spoor");
    std::fs::metadata(&runner).map_err(about(&runner))?;
    let spoor = |name: &str, setting| Contestant {
        name: name.to_string(),
        executable: runner.clone(),
        kind: Kind::Spoor(setting),
    };
    let (mut contestants, mut absent) = (vec![spoor("spoor", None)], Vec::new());
    if arguments.passes {
        contestants.extend(
            Passes::NAMES
                .iter()
                .map(|&(pass, _)| spoor(&format!("no {pass}"), Some(("SPOOR_JIT_DISABLE", pass)))),
        );
        return Ok((contestants, absent));
    }
    for &rival in Rival::value_variants()
        .iter()
        .filter(|rival| arguments.against.is_empty() || arguments.against.contains(rival))
    {
        let name = rival.to_possible_value().map(|value| value.get_name().to_string()).unwrap_or_default();
        let program = match rival {
            Rival::Interpreter => {
                contestants.push(spoor(&name, Some(("SPOOR_JIT_THRESHOLD", "-1"))));
                continue;
            }
            Rival::Bytecode | Rival::Native => "emacs",
            Rival::Luajit => "luajit",
            Rival::Node => "node",
            Rival::C => "cc",
        };
        let has_native_compiler = |emacs: &Path| {
            let test =
                "(kill-emacs (if (and (fboundp 'native-comp-available-p) (native-comp-available-p)) 0 1))";
            build(Command::new(emacs).args(BATCH).args(["--eval", test])).is_ok()
        };
        match which::which(program) {
            Ok(emacs) if rival == Rival::Native && !has_native_compiler(&emacs) => {
                absent.push(format!("{name}: this Emacs has no native compiler"))
            }
            Ok(executable) => contestants.push(Contestant { name, executable, kind: Kind::Rival(rival) }),
            Err(_) => absent.push(format!("{name}: `{program}` is not installed")),
        }
    }
    Ok((contestants, absent))
}

fn build(command: &mut Command) -> io::Result<()> {
    let result = command.stdin(Stdio::null()).output()?;
    let errors = String::from_utf8_lossy(&result.stderr);
    if result.status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("could not be compiled: {}", errors.lines().last().unwrap_or_default())))
    }
}

/// It has a folder of its own, since two programs may have one name.
fn output_file(extension: &str, scratch: &Path) -> io::Result<PathBuf> {
    Ok(tempfile::tempdir_in(scratch)?.keep().join("program").with_extension(extension))
}

impl Contestant {
    pub fn is_emacs(&self) -> bool {
        matches!(self.kind, Kind::Rival(Rival::Bytecode | Rival::Native))
    }

    /// Has this Emacs compile a program, unless that is compiled already, and returns the file.
    pub fn byte_compile(&self, program: &Program, scratch: &Path) -> io::Result<PathBuf> {
        if program.path.extension().is_some_and(|extension| extension == "elc") {
            return Ok(program.path.clone());
        }
        let form = "(let* ((source (pop argv)) (target (pop argv))) (require 'bytecomp) (setq byte-compile-dest-file-function (lambda (_) target)) (kill-emacs (if (byte-compile-file source) 0 1)))";
        self.compile(program, form, "elc", scratch)
    }

    /// `form` takes the names as arguments, so that they need no quoting.
    fn compile(&self, program: &Program, form: &str, extension: &str, scratch: &Path) -> io::Result<PathBuf> {
        let (compiled, mut command) = (output_file(extension, scratch)?, Command::new(&self.executable));
        command.args(BATCH).args(["--eval", form]).arg(&program.path).arg(&compiled);
        build(quiet(&mut command, scratch)).map(|()| compiled)
    }

    /// `None` if the program has no twin in this contestant's language.
    pub fn command(&self, program: &Program, scratch: &Path) -> io::Result<Option<Command>> {
        let mut command = Command::new(&self.executable);
        let twin =
            |extension: &str| Some(program.path.with_extension(extension)).filter(|path| path.exists());
        match self.kind {
            Kind::Spoor(setting) => {
                command
                    .args(BATCH)
                    .arg("-l")
                    .arg(&program.path)
                    .envs(setting)
                    .envs(program.needs_only_core.then_some(("SPOOR_LISP_DIR", "none")));
            }
            Kind::Rival(rival @ (Rival::Bytecode | Rival::Native)) => {
                let compiled = if rival == Rival::Native {
                    self.compile(
                        program,
                        "(progn (require 'comp) (native-compile (pop argv) (pop argv)))",
                        "eln",
                        scratch,
                    )?
                } else {
                    self.byte_compile(program, scratch)?
                };
                command
                    .args(BATCH)
                    .args(["--eval", "(setq native-comp-jit-compilation nil)", "-l"])
                    .arg(compiled);
            }
            Kind::Rival(Rival::C) => {
                let (Some(source), compiled) = (twin("c"), output_file("", scratch)?) else {
                    return Ok(None);
                };
                build(
                    command.args(["-O2", "-ffp-contract=off", "-o"]).arg(&compiled).arg(source).arg("-lm"),
                )?;
                command = Command::new(compiled);
            }
            Kind::Rival(rival) => {
                let Some(source) = twin(if rival == Rival::Luajit { "lua" } else { "js" }) else {
                    return Ok(None);
                };
                command.arg(source);
            }
        }
        quiet(&mut command, scratch).current_dir(program.path.parent().unwrap_or(scratch));
        Ok(Some(command))
    }
}

/// Loading Org would make Emacs and spoor open the machine's message buses.
fn quiet<'a>(command: &'a mut Command, scratch: &Path) -> &'a mut Command {
    let nowhere = format!("unix:path={}", scratch.join("no-bus").display());
    command.env("DBUS_SYSTEM_BUS_ADDRESS", &nowhere).env("DBUS_SESSION_BUS_ADDRESS", nowhere)
}
