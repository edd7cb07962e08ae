//! The part of Emacs's command line that comes before startup.el: some options act first wherever they stand.

use std::ffi::OsString;
use std::path::PathBuf;

pub(super) struct Options {
    /// What startup.el is to see, from the program's name on.
    pub arguments: Vec<OsString>,
    pub directory: Option<PathBuf>,
    pub uses_site_lisp: bool,
}

/// Loads the file that comes next, and leaves the rest to it.
const RUN_SCRIPT: &str = "(progn (load (expand-file-name (pop argv)) nil t t) (kill-emacs 0))";

impl Options {
    pub fn of(arguments: &[OsString]) -> Result<Options, String> {
        let (mut early, mut script, mut ordinary, mut last) =
            (vec![arguments[0].clone()], Vec::new(), Vec::new(), Vec::new());
        let (mut rest, mut directory, mut uses_site_lisp) = (arguments[1..].iter().cloned(), None, true);
        if arguments.get(1).is_some_and(|first| !first.as_encoded_bytes().starts_with(b"-")) {
            early.extend(["-Q", "--eval", RUN_SCRIPT].map(OsString::from).into_iter().chain(rest.by_ref()));
            uses_site_lisp = false;
        }
        while let Some(argument) = rest.next() {
            let text = argument.to_string_lossy().into_owned();
            let option = text.strip_prefix("--").or(text.strip_prefix('-')).unwrap_or("?");
            let (name, attached) = option
                .split_once('=')
                .filter(|_| text.starts_with("--"))
                .map_or((option, None), |(name, value)| (name, Some(OsString::from(value))));
            uses_site_lisp &= !matches!(name, "Q" | "quick" | "nsl" | "no-site-lisp" | "x");
            let takes_value = matches!(
                name,
                "L" | "directory"
                    | "l"
                    | "load"
                    | "f"
                    | "funcall"
                    | "eval"
                    | "execute"
                    | "file"
                    | "find-file"
                    | "visit"
                    | "insert"
                    | "chdir"
                    | "script"
                    | "u"
                    | "user"
                    | "init-directory"
            );
            if takes_value && attached.is_none() && rest.len() == 0 {
                return Err(format!("Option '{text}' requires an argument"));
            }
            match name {
                "" if text == "--" => ordinary.extend([argument].into_iter().chain(rest.by_ref())),
                "batch" | "nw" | "no-window-system" | "nsl" | "no-site-lisp" | "no-build-details" => {}
                "chdir" => directory = attached.or_else(|| rest.next()).map(PathBuf::from),
                "script" => script.extend(
                    [OsString::from("-scriptload")].into_iter().chain(attached.or_else(|| rest.next())),
                ),
                "x" => script.extend([OsString::from("-scripteval")].into_iter().chain(rest.next())),
                "Q" | "quick" | "q" | "no-init-file" | "no-site-file" | "no-x-resources" | "no-splash"
                | "debug-init" | "D" | "basic-display" => early.push(argument),
                "u" | "user" | "init-directory" => early
                    .extend([argument].into_iter().chain(attached.is_none().then(|| rest.next()).flatten())),
                "kill" => last.push(argument),
                _ if takes_value && attached.is_none() => {
                    ordinary.extend([argument].into_iter().chain(rest.next()));
                }
                _ => ordinary.push(argument),
            }
        }
        Ok(Options { arguments: [early, script, ordinary, last].concat(), directory, uses_site_lisp })
    }
}
