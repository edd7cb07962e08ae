//! Connections and statements. These use SQLite's own calls, since Lisp's text need not be UTF-8, and a statement is
//! stepped long after the call that made it.

use lisp_os::c_string;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, LoadExtensionGuard, OpenFlags, ffi};
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::Duration;

pub enum Datum {
    Null,
    Integer(i64),
    Real(f64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

pub struct Failure {
    pub code: c_int,
    pub extended_code: c_int,
    pub message: Vec<u8>,
}

impl Failure {
    pub fn is_lock(&self) -> bool {
        matches!(self.code, ffi::SQLITE_LOCKED | ffi::SQLITE_BUSY)
    }

    /// What the code means in general.
    pub fn kind(&self) -> Vec<u8> {
        // SAFETY: SQLite has a constant string for any code.
        unsafe { copy_of(ffi::sqlite3_errstr(self.code)) }
    }
}

/// # Safety
/// `text` is null, or points to a C string.
unsafe fn copy_of(text: *const c_char) -> Vec<u8> {
    // SAFETY: the caller vouches for a pointer that is not null.
    if text.is_null() { Vec::new() } else { unsafe { CStr::from_ptr(text) }.to_bytes().to_vec() }
}

/// The connection is closed once its last statement is gone too.
#[derive(Clone)]
pub struct Database(Rc<Connection>);

impl Database {
    pub fn open(path: &Path, is_in_memory: bool) -> rusqlite::Result<Database> {
        let mut flags = OpenFlags::default();
        flags.set(OpenFlags::SQLITE_OPEN_MEMORY, is_in_memory);
        let connection = Connection::open_with_flags(path, flags)?;
        // rusqlite changes these two of SQLite's defaults, and Emacs does not.
        connection.busy_timeout(Duration::ZERO)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
        crate::math::define_functions(&connection)?;
        Ok(Database(Rc::new(connection)))
    }

    pub fn handle(&self) -> *mut ffi::sqlite3 {
        // SAFETY: nothing here closes the connection behind rusqlite's back.
        unsafe { self.0.handle() }
    }

    fn failure(&self, code: c_int) -> Failure {
        // SAFETY: the connection is open, and its message is a C string.
        let (extended_code, message) = unsafe {
            (ffi::sqlite3_extended_errcode(self.handle()), copy_of(ffi::sqlite3_errmsg(self.handle())))
        };
        Failure { code: code & 0xFF, extended_code, message }
    }

    fn check(&self, code: c_int) -> Result<(), Failure> {
        if code == ffi::SQLITE_OK { Ok(()) } else { Err(self.failure(code)) }
    }

    /// The first statement of `sql`.
    pub fn prepare(&self, sql: &[u8]) -> Result<Statement, Failure> {
        let (sql, mut handle) = (c_string(sql), null_mut());
        // SAFETY: the connection is open, and the text is a C string.
        self.check(unsafe {
            ffi::sqlite3_prepare_v2(self.handle(), sql.as_ptr(), -1, &mut handle, null_mut())
        })?;
        Ok(Statement { handle, database: self.clone() })
    }

    /// Runs each statement of `sql`, and says whether all succeeded.
    pub fn run(&self, sql: &[u8]) -> bool {
        // SAFETY: the connection is open, and the text is a C string.
        let code =
            unsafe { ffi::sqlite3_exec(self.handle(), c_string(sql).as_ptr(), None, null_mut(), null_mut()) };
        code == ffi::SQLITE_OK
    }

    /// How many rows the last statement changed.
    pub fn changes(&self) -> usize {
        self.0.changes() as usize
    }

    pub fn load_extension(&self, path: &Path) -> rusqlite::Result<()> {
        // SAFETY: no SQL runs while loading is allowed, and the program answers for the library that it names.
        unsafe {
            LoadExtensionGuard::new(&self.0).and_then(|_allowed| self.0.load_extension(path, None::<&str>))
        }
    }
}

pub struct Statement {
    /// Null for a text without a statement. SQLite takes that for one that cannot be used.
    handle: *mut ffi::sqlite3_stmt,
    pub database: Database,
}

impl Statement {
    pub fn address(&self) -> usize {
        self.handle as usize
    }

    /// Parameters count from one.
    pub fn bind(&mut self, parameter: c_int, datum: &Datum) -> Result<(), Failure> {
        let (handle, copy) = (self.handle, ffi::SQLITE_TRANSIENT());
        // SAFETY: the statement is not finalized, and SQLite copies the bytes.
        self.database.check(unsafe {
            match datum {
                Datum::Null => ffi::sqlite3_bind_null(handle, parameter),
                Datum::Integer(number) => ffi::sqlite3_bind_int64(handle, parameter, *number),
                Datum::Real(number) => ffi::sqlite3_bind_double(handle, parameter, *number),
                Datum::Text(bytes) => {
                    let (start, len, encoding) =
                        (bytes.as_ptr().cast(), bytes.len() as u64, ffi::SQLITE_UTF8 as u8);
                    ffi::sqlite3_bind_text64(handle, parameter, start, len, copy, encoding)
                }
                Datum::Blob(bytes) => ffi::sqlite3_bind_blob64(
                    handle,
                    parameter,
                    bytes.as_ptr().cast(),
                    bytes.len() as u64,
                    copy,
                ),
            }
        })
    }

    /// The next row, if there is one.
    pub fn step(&mut self) -> Result<Option<Vec<Datum>>, Failure> {
        // SAFETY: the statement is not finalized.
        match unsafe { ffi::sqlite3_step(self.handle) } {
            ffi::SQLITE_ROW => Ok(Some(self.columns().map(|column| self.datum(column)).collect())),
            ffi::SQLITE_DONE => Ok(None),
            code => Err(self.database.failure(code)),
        }
    }

    fn columns(&self) -> std::ops::Range<c_int> {
        // SAFETY: the statement is not finalized.
        0..unsafe { ffi::sqlite3_column_count(self.handle) }
    }

    fn datum(&self, column: c_int) -> Datum {
        let handle = self.handle;
        // SAFETY: the statement is at a row that has this column. Its bytes are measured after they are converted.
        unsafe {
            let bytes = |start: *const u8| match ffi::sqlite3_column_bytes(handle, column) {
                len if len > 0 && !start.is_null() => {
                    std::slice::from_raw_parts(start, len as usize).to_vec()
                }
                _ => Vec::new(),
            };
            match ffi::sqlite3_column_type(handle, column) {
                ffi::SQLITE_INTEGER => Datum::Integer(ffi::sqlite3_column_int64(handle, column)),
                ffi::SQLITE_FLOAT => Datum::Real(ffi::sqlite3_column_double(handle, column)),
                ffi::SQLITE_TEXT => Datum::Text(bytes(ffi::sqlite3_column_text(handle, column))),
                ffi::SQLITE_BLOB => Datum::Blob(bytes(ffi::sqlite3_column_blob(handle, column).cast())),
                _ => Datum::Null,
            }
        }
    }

    pub fn column_names(&self) -> impl Iterator<Item = Vec<u8>> {
        // SAFETY: the statement has this column, whose name is null or a C string.
        self.columns().map(|column| unsafe { copy_of(ffi::sqlite3_column_name(self.handle, column)) })
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: nothing else finalizes it, and its connection is still open.
        unsafe { ffi::sqlite3_finalize(self.handle) };
    }
}
