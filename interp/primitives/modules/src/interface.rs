//! `emacs_runtime` and `emacs_env`: the functions that a module calls.

use crate::calls::{Call, Handle, Origin, Outcome};
use crate::data::*;
use crate::objects::{Entry, Finalizer, ModuleFunction, UserPointer};
use lisp_system::Time;
use lisp_vm::*;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::os::fd::IntoRawFd;
use std::ptr::null_mut;

const VARIADIC: isize = -2;

#[repr(C)]
pub struct Runtime {
    size: usize,
    environment: *mut Environment,
    get_environment: extern "C" fn(&Runtime) -> *mut Environment,
}

impl Runtime {
    pub fn of(environment: *mut Environment) -> Runtime {
        extern "C" fn get_environment(runtime: &Runtime) -> *mut Environment {
            runtime.environment
        }
        Runtime { size: size_of::<Runtime>(), environment, get_environment }
    }
}

/// An `emacs_env`, and after it what the module does not see.
#[repr(C)]
pub struct Environment {
    size: usize,
    private_members: *mut c_void,
    functions: Functions,
    pub origin: Option<Origin>,
}

impl Environment {
    pub fn new() -> Environment {
        let size = std::mem::offset_of!(Environment, origin);
        Environment { size, private_members: null_mut(), functions: FUNCTIONS, origin: None }
    }
}

/// Runs `body` unless an exit is pending. If that fails, its exit becomes the pending one.
fn unless_exiting<R>(vm: &mut Vm, call: Call, body: impl FnOnce(&mut Vm) -> Result<R>) -> Option<R> {
    if call.outcome(vm) != Outcome::Return {
        return None;
    }
    vm.stopping_exits(body).map_err(|exit| call.hold_exit(vm, exit)).ok()
}

/// Declares the functions in the order of the header. One with `else` does nothing but give that value while an exit is
/// pending, or if its body fails.
macro_rules! functions {
    ($vm:ident, $call:ident; $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block $(else $failure:expr)?;)*) => {
        #[repr(C)]
        struct Functions {
            $($name: unsafe extern "C" fn(*mut Environment $(, $type)*) -> $result,)*
        }

        const FUNCTIONS: Functions = Functions { $($name),* };

        $(
            /// # Safety
            /// The arguments are as Emacs's manual demands.
            unsafe extern "C" fn $name(environment: *mut Environment $(, $argument: $type)*) -> $result {
                // SAFETY: an environment is never freed, and the machine is not used after this returns.
                let ($vm, $call) = unsafe { (*environment).origin.expect("a call has had it").enter() };
                functions!(@body $vm, $call, $body $(, $failure)?)
            }
        )*
    };
    (@body $vm:ident, $call:ident, $body:block) => { $body };
    (@body $vm:ident, $call:ident, $body:block, $failure:expr) => {
        unless_exiting($vm, $call, |$vm| $body).unwrap_or($failure)
    };
}

const NULL: Handle = Handle::NULL;

/// # Safety
/// Unless `len` is zero or less, `start` points to so many items, which outlive the result.
unsafe fn items<'a, T>(vm: &Leaf, start: *const T, len: isize) -> Result<&'a [T]> {
    match len {
        ..0 => Err(signal!(vm, "overflow-error")),
        0 => Ok(&[]),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, len as usize) }),
    }
}

fn with_function_data<R>(vm: &mut Vm, function: Handle, body: impl FnOnce(&UserPointer) -> R) -> Result<R> {
    let function = function.check::<ForeignObject<ForeignFunction>>(vm)?;
    let own =
        ModuleFunction::of(&function).ok_or_else(|| vm.wrong_type("module-function-p", function.value()))?;
    Ok(body(&own.data))
}

fn user_pointer(vm: &mut Vm, handle: Handle) -> Result<ForeignObject<UserPointer>> {
    handle.check(vm)
}

upcalls! {
    fn type_of_value(value: Value) -> Value = "type-of";
}

functions! {
    vm, call;

    fn make_global_ref(value: Handle) -> Handle { value.make_global(vm) } else NULL;

    fn free_global_ref(value: Handle) -> () { value.free_global(vm) } else ();

    fn non_local_exit_check() -> Outcome { call.outcome(vm) };

    fn non_local_exit_clear() -> () { call.clear_exit(vm) };

    fn non_local_exit_get(first: *mut Handle, second: *mut Handle) -> Outcome {
        let outcome = call.outcome(vm);
        if outcome != Outcome::Return {
            // SAFETY: both are places for a value.
            unsafe { [*first, *second] = call.exit_values() };
        }
        outcome
    };

    fn non_local_exit_signal(symbol: Handle, data: Handle) -> () {
        let exit = Exit::Error { symbol: symbol.value(vm)?, data: data.value(vm)? };
        call.hold_exit(vm, exit);
        Ok(())
    } else ();

    fn non_local_exit_throw(tag: Handle, value: Handle) -> () {
        let exit = Exit::Throw { tag: tag.value(vm)?, value: value.value(vm)? };
        call.hold_exit(vm, exit);
        Ok(())
    } else ();

    fn make_function(least: isize, most: isize, entry: Entry, documentation: *const c_char, data: *mut c_void) -> Handle {
        let is_count = |count: isize| (0..=Value::MOST_POSITIVE_FIXNUM).contains(&(count as i64));
        if !is_count(least) || most != VARIADIC && !(is_count(most) && least <= most) {
            return Err(signal!(vm, "invalid-arity", least as i64, most as i64));
        }
        // SAFETY: it is null, or a C string.
        let documentation = (!documentation.is_null()).then(|| unsafe { CStr::from_ptr(documentation) });
        let documentation = value!(vm, documentation.map(|text| string_of_utf8(vm, text.to_bytes())).transpose()?);
        let body = Box::new(ModuleFunction { entry, data: UserPointer::new(data, None) });
        let function = ForeignFunction { min_args: least as usize, max_args: most.try_into().ok(), body };
        let function = function.into_function(vm, documentation);
        Ok(call.keep(vm, function))
    } else NULL;

    fn funcall(function: Handle, count: isize, args: *const Handle) -> Handle {
        let (function, mut values) = (function.value(vm)?, ValueVec::default());
        // SAFETY: there are so many arguments.
        for handle in unsafe { items(vm, args, count) }? {
            let value = handle.value(vm)?;
            values.push(vm, value);
        }
        vm.funcall(function, &values).map(|result| call.keep(vm, result))
    } else NULL;

    fn intern(name: *const c_char) -> Handle {
        // SAFETY: it is a C string.
        let name = unsafe { CStr::from_ptr(name) }.to_bytes();
        let symbol = match name.is_ascii() {
            true => vm.initial_obarray().intern_text(vm, name),
            false => vm.initial_obarray().intern(vm, vm.string_of_bytes(name, false)),
        };
        Ok(call.keep(vm, symbol))
    } else NULL;

    fn type_of(value: Handle) -> Handle {
        let name = value.value(vm).and_then(|value| type_of_value(vm, value))?;
        Ok(call.keep(vm, name))
    } else NULL;

    fn is_not_nil(value: Handle) -> bool { value.value(vm).map(Value::is_non_nil) } else false;

    fn eq(a: Handle, b: Handle) -> bool {
        let (a, b) = (a.value(vm)?, b.value(vm)?);
        Ok(vm.eq(a, b))
    } else false;

    fn extract_integer(value: Handle) -> i64 { value.value(vm).and_then(|value| small_integer(vm, value)) } else 0;

    fn make_integer(number: i64) -> Handle {
        let number = vm.integer(number);
        Ok(call.keep(vm, number))
    } else NULL;

    fn extract_float(value: Handle) -> f64 {
        value.value(vm).and_then(|value| value.as_float().ok_or_else(|| vm.wrong_type("floatp", value)))
    } else 0.0;

    fn make_float(number: f64) -> Handle {
        let number = vm.float(number);
        Ok(call.keep(vm, number))
    } else NULL;

    fn copy_string_contents(string: Handle, buffer: *mut u8, room: &mut isize) -> bool {
        let string = string.check(vm)?;
        let bytes = utf8_of(vm, string)?;
        if !buffer.is_null() {
            check_offer(vm, room, bytes.len() + 1, isize::MAX)?;
            // SAFETY: the buffer has room for the bytes and a NUL.
            unsafe {
                buffer.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                buffer.add(bytes.len()).write(0);
            }
        }
        *room = bytes.len() as isize + 1;
        Ok(true)
    } else false;

    fn make_string(text: *const u8, len: isize) -> Handle {
        // SAFETY: the text has this length.
        let string = string_of_utf8(vm, unsafe { items(vm, text, len) }?)?;
        Ok(call.keep(vm, string))
    } else NULL;

    fn make_user_ptr(finalizer: Finalizer, address: *mut c_void) -> Handle {
        let pointer = vm.foreign(UserPointer::new(address, finalizer), []).value();
        Ok(call.keep(vm, pointer))
    } else NULL;

    fn get_user_ptr(pointer: Handle) -> *mut c_void { Ok(user_pointer(vm, pointer)?.address.get()) } else null_mut();

    fn set_user_ptr(pointer: Handle, address: *mut c_void) -> () {
        user_pointer(vm, pointer).map(|pointer| pointer.address.set(address))
    } else ();

    fn get_user_finalizer(pointer: Handle) -> Finalizer { Ok(user_pointer(vm, pointer)?.finalizer.get()) } else None;

    fn set_user_finalizer(pointer: Handle, finalizer: Finalizer) -> () {
        user_pointer(vm, pointer).map(|pointer| pointer.finalizer.set(finalizer))
    } else ();

    fn vec_get(vector: Handle, index: isize) -> Handle {
        let vector = vector.check(vm)?;
        vector_index(vm, vector, index).map(|index| call.keep(vm, vector.slots().get(index)))
    } else NULL;

    fn vec_set(vector: Handle, index: isize, value: Handle) -> () {
        let vector = vector.check(vm)?;
        let index = vector_index(vm, vector, index)?;
        value.value(vm).map(|value| vector.slots().set(vm, index, value))
    } else ();

    fn vec_size(vector: Handle) -> isize { Ok(vector.check::<Vector>(vm)?.slots().len() as isize) } else 0;

    fn should_quit() -> bool {
        Ok(var!(vm, "quit-flag").is_non_nil() && var!(vm, "inhibit-quit").is_nil())
    } else false;

    // Zero tells the module to go on.
    fn process_input() -> c_int { vm.poll().and_then(|()| vm.check_quit()).map(|()| 0) } else 1;

    fn extract_time(time: Handle) -> libc::timespec {
        let (tv_sec, tv_nsec) = time.check::<Time>(vm)?.split(vm)?;
        Ok(libc::timespec { tv_sec, tv_nsec })
    } else libc::timespec { tv_sec: 0, tv_nsec: 0 };

    fn make_time(time: libc::timespec) -> Handle {
        let time = Time::of_parts(time.tv_sec, time.tv_nsec).to_ratio(vm);
        Ok(call.keep(vm, time))
    } else NULL;

    fn extract_big_integer(value: Handle, sign: Option<&mut c_int>, room: Option<&mut isize>, buffer: *mut u64) -> bool {
        let (own_sign, limbs) = value.value(vm).and_then(|value| sign_and_limbs(vm, value))?;
        if let Some(sign) = sign {
            *sign = own_sign;
        }
        match room.filter(|_| own_sign != 0) {
            None => {}
            Some(room) if buffer.is_null() => *room = limbs.len() as isize,
            Some(room) => {
                check_offer(vm, room, limbs.len(), isize::MAX / 8)?;
                // SAFETY: the buffer has room for the limbs.
                unsafe { buffer.copy_from_nonoverlapping(limbs.as_ptr(), limbs.len()) };
            }
        }
        Ok(true)
    } else false;

    fn make_big_integer(sign: c_int, count: isize, limbs: *const u64) -> Handle {
        // SAFETY: unless the number is zero, there are so many limbs.
        let limbs = unsafe { items(vm, limbs, if sign == 0 { 0 } else { count }) }?;
        large_integer(vm, sign < 0, limbs).map(|number| call.keep(vm, number))
    } else NULL;

    fn get_function_finalizer(function: Handle) -> Finalizer {
        with_function_data(vm, function, |data| data.finalizer.get())
    } else None;

    fn set_function_finalizer(function: Handle, finalizer: Finalizer) -> () {
        with_function_data(vm, function, |data| data.finalizer.set(finalizer))
    } else ();

    fn open_channel(process: Handle) -> c_int {
        process.value(vm).and_then(|process| lisp_process::writer_to_pipe(vm, process)).map(IntoRawFd::into_raw_fd)
    } else -1;

    fn make_interactive(function: Handle, specification: Handle) -> () {
        let function = function.check::<ForeignObject<ForeignFunction>>(vm)?;
        let arguments = specification.value(vm)?.non_nil();
        let form = vm.cons(sym!(vm, "interactive"), vm.list_of(arguments));
        function.fields.set(vm, ForeignFunction::INTERACTIVE_FORM, form);
        Ok(())
    } else ();

    fn make_unibyte_string(bytes: *const u8, len: isize) -> Handle {
        // SAFETY: there are so many bytes.
        let bytes = unsafe { items(vm, bytes, len) }?;
        let string = vm.check_room(bytes.len(), 1).map(|()| vm.string_of_bytes(bytes, false))?;
        Ok(call.keep(vm, string))
    } else NULL;
}
