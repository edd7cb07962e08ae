//! What modules make: functions, and pointers to their own data.

use crate::calls::{Call, Handle, finalizing};
use crate::interface::Environment;
use lisp_vm::*;
use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;

pub type Finalizer = Option<unsafe extern "C" fn(*mut c_void)>;
pub type Entry = unsafe extern "C" fn(*mut Environment, isize, *mut Handle, *mut c_void) -> Handle;

/// A module's pointer, and what frees it.
pub struct UserPointer {
    pub address: Cell<*mut c_void>,
    pub finalizer: Cell<Finalizer>,
}

impl UserPointer {
    pub fn new(address: *mut c_void, finalizer: Finalizer) -> UserPointer {
        UserPointer { address: address.into(), finalizer: finalizer.into() }
    }
}

impl Drop for UserPointer {
    fn drop(&mut self) {
        if let Some(finalizer) = self.finalizer.get() {
            // SAFETY: the module gave the two together, and is never unloaded.
            finalizing(|| unsafe { finalizer(self.address.get()) });
        }
    }
}

impl Foreign for UserPointer {
    fn predicate() -> &'static str {
        "user-ptrp"
    }

    fn type_name(&self) -> &'static str {
        "user-ptr"
    }

    fn describe(&self, _: &Heap, _: Fields) -> String {
        let [address, finalizer] =
            [self.address.get() as usize, self.finalizer.get().map_or(0, |code| code as usize)]
                .map(|address| if address == 0 { "(nil)".to_owned() } else { format!("{address:#x}") });
        format!("user-ptr ptr={address} finalizer={finalizer}")
    }
}

pub struct ModuleFunction {
    pub entry: Entry,
    pub data: UserPointer,
}

impl ModuleFunction {
    pub fn of(function: &ForeignFunction) -> Option<&ModuleFunction> {
        (&*function.body as &dyn Any).downcast_ref()
    }
}

impl FunctionBody for ModuleFunction {
    fn call(&self, vm: &mut Vm, args: &[Value]) -> Result<Value> {
        Call::make(vm, args, |environment, args| {
            // SAFETY: the module made a function of this entry and data, for so many arguments.
            unsafe {
                (self.entry)(environment, args.len() as isize, args.as_mut_ptr(), self.data.address.get())
            }
        })
        .finish(vm, |vm, call, result| call.resume_exit(vm).and_then(|()| result.value(vm)))
    }

    fn describe(&self) -> String {
        let (entry, data) = (self.entry as usize, self.data.address.get());
        let (file, symbol) = lisp_os::libraries::origin_of(entry);
        let mut text = match &*String::from_utf8_lossy(&symbol) {
            "" => format!("module function at {entry:#x}"),
            symbol => format!("module function {symbol}"),
        };
        if !data.is_null() {
            text += &format!(" with data {data:p}");
        }
        if !symbol.is_empty() {
            text += &format!(" from {}", String::from_utf8_lossy(&file));
        }
        text
    }
}

#[primitive("module-function-p", reads)]
fn is_module_function(vm: &Leaf, object: Value) -> bool {
    vm.as_foreign_function(object).is_some()
}

#[primitive("user-ptrp", reads)]
fn is_user_pointer(vm: &Leaf, object: Value) -> bool {
    vm.as_foreign::<UserPointer>(object).is_some()
}
