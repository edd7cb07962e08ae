//! What signals do to a run.

use lisp_notation::Streams;
use lisp_profile::Interruption;
use lisp_vm::*;
use nix::libc::{SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

#[derive(Default)]
struct Keyboard {
    /// Whether SIGINT signals `quit`.
    quits: bool,
    /// Whether the last one found a primitive that would not return.
    was_ignored: bool,
}

/// As in batch Emacs, a signal to stop runs `kill-emacs-hook`, and its number is the exit status.
pub(crate) fn watch(vm: &mut Vm) {
    // A handler must not be the first to ask for these, since that allocates.
    vm.extension::<Keyboard>();
    vm.extension::<Streams>();
    // Only the signals of a terminal stay ignored, as `nohup` and a shell ask.
    [SIGTERM, SIGUSR1].into_iter().for_each(lisp_os::signals::stop_ignoring);
    vm.watch_signals(&[SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2], Responses { usual, when_stuck });
}

/// From now on Ctrl-C signals `quit` in whatever Lisp runs, unless `inhibit-quit` holds it back.
pub fn quit_on_interrupt(vm: &mut Vm) {
    watch(vm);
    vm.extension::<Keyboard>().quits = true;
}

fn usual(vm: &mut Vm, signal: i32) -> Result<()> {
    let keyboard = vm.extension::<Keyboard>();
    match signal {
        // It is an input event, and batch Emacs reads none.
        SIGUSR1 => Ok(()),
        SIGUSR2 => crate::report::print_whereabouts(vm),
        SIGINT if keyboard.quits => {
            keyboard.was_ignored = false;
            set_var!(vm, "quit-flag", T).and_then(|()| lisp_control::check_quit(vm))
        }
        _ => lisp_control::exit(vm, signal),
    }
}

fn when_stuck(vm: &mut Vm, signal: i32, at: Interruption) -> bool {
    let keyboard = vm.extension::<Keyboard>();
    let heading = match signal {
        SIGUSR1 => return true,
        SIGUSR2 => "Backtrace on SIGUSR2, within a primitive:\n",
        SIGINT if keyboard.quits && !std::mem::replace(&mut keyboard.was_ignored, true) => {
            "A primitive is busy. Interrupt again to end spoor.\n"
        }
        _ => vm.abandon(signal, |vm| vm.extension::<Streams>().flush()),
    };
    lisp_profile::print_calls(vm, at, heading);
    signal == SIGUSR2
}
