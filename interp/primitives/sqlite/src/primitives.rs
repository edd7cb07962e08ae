//! The primitives, and the one type of Lisp object that stands for a database or a set of rows.

use crate::database::{Database, Datum, Failure, Statement};
use crate::values::{row_to_list, to_datum};
use lisp_notation::{external_bytes, external_string};
use lisp_vm::*;
use std::cell::{Cell, RefCell};
use std::path::PathBuf;

/// About what an idle connection and a statement take.
const DATABASE_BYTES: usize = 100_000;
const STATEMENT_BYTES: usize = 4000;

/// The extensions that Emacs agrees to load.
const EXTENSIONS: &str = "base64 cksumvfs compress csv csvtable fts3 icu pcre percentile regexp rot13 rtree sha1 \
                          uuid vec0 vector0 vfslog vss0 zipfile";

state! {
    DATABASES_IN_MEMORY: usize;
}

/// Each is `None` once it is closed.
enum Contents {
    Database(RefCell<Option<Database>>),
    Set { statement: RefCell<Option<Statement>>, is_exhausted: Cell<bool> },
}

struct Sqlite {
    name: PathBuf,
    contents: Contents,
}

impl Foreign for Sqlite {
    fn predicate() -> &'static str {
        "sqlitep"
    }

    fn type_name(&self) -> &'static str {
        "sqlite"
    }

    fn describe(&self, _: &Heap, _: Fields) -> String {
        let address = |database: &Database| format!("{:p}", database.handle());
        let addresses = match &self.contents {
            Contents::Database(database) => database.borrow().as_ref().map(address),
            Contents::Set { statement, .. } => statement
                .borrow()
                .as_ref()
                .map(|open| format!("{} stmt={:#x}", address(&open.database), open.address())),
        };
        format!("sqlite db={} name={}", addresses.as_deref().unwrap_or("(nil)"), self.name.display())
    }
}

fn error(vm: &Heap, message: &str) -> Signal {
    signal!(vm, "sqlite-error", message)
}

impl Sqlite {
    fn database(&self, vm: &Heap) -> Result<Database> {
        let Contents::Database(database) = &self.contents else {
            return Err(error(vm, "Invalid database object"));
        };
        database.borrow().clone().ok_or_else(|| error(vm, "Database closed"))
    }

    /// Gives `body` the statement of a set, and whether its last row was read.
    fn with_set<R>(&self, vm: &Heap, body: impl FnOnce(&mut Statement, &Cell<bool>) -> R) -> Result<R> {
        let Contents::Set { statement, is_exhausted } = &self.contents else {
            return Err(error(vm, "Invalid set object"));
        };
        let result = statement.borrow_mut().as_mut().map(|statement| body(statement, is_exhausted));
        result.ok_or_else(|| error(vm, "Statement closed"))
    }

    fn close(&self) -> bool {
        match &self.contents {
            Contents::Database(database) => database.take().is_some(),
            Contents::Set { statement, .. } => statement.take().is_some(),
        }
    }
}

/// An argument that is a database, and open.
struct Open(Database);

impl FromValue for Open {
    fn from_value(vm: &Heap, value: Value) -> Result<Open> {
        vm.check::<ForeignObject<Sqlite>>(value)?.database(vm).map(Open)
    }
}

#[primitive("sqlite-available-p")]
fn is_available() -> bool {
    true
}

#[primitive("sqlitep", reads)]
fn sqlitep(vm: &Leaf, object: Value) -> bool {
    vm.as_foreign::<Sqlite>(object).is_some()
}

#[primitive("sqlite-version")]
fn version() -> &'static str {
    rusqlite::version()
}

#[primitive("sqlite-open")]
fn open(vm: &mut Vm, file: Option<lisp_system::File>) -> Result<Option<ForeignObject<Sqlite>>> {
    let name = match &file {
        Some(file) => lisp_system::path(vm, file.0)?,
        None => {
            DATABASES_IN_MEMORY.set(vm, DATABASES_IN_MEMORY.get(vm) + 1);
            format!(":memory:{}", DATABASES_IN_MEMORY.get(vm)).into()
        }
    };
    Ok(Database::open(&name, file.is_none()).ok().map(|database| {
        vm.note_foreign_memory(DATABASE_BYTES);
        vm.foreign(Sqlite { name, contents: Contents::Database(Some(database).into()) }, [])
    }))
}

#[primitive("sqlite-close")]
fn close(vm: &Leaf, database: ForeignObject<Sqlite>) -> Result<bool> {
    database.database(vm).map(|_| database.close())
}

/// Prepares a query and binds its parameters. `lock_error` is what a locked database signals.
fn prepare(
    vm: &mut Vm,
    database: &Database,
    query: Value,
    values: Value,
    lock_error: &str,
) -> Result<Statement> {
    let query = vm.check::<LispString>(query)?;
    if !values.is_list() && !values.is_vector() {
        return Err(error(vm, "VALUES must be a list or a vector"));
    }
    let mut statement = database.prepare(&external_bytes(query)).map_err(|failure| {
        let (kind, message) = (external_string(vm, &failure.kind()), external_string(vm, &failure.message));
        let details = list!(vm, kind, message, i64::from(failure.code), i64::from(failure.extended_code));
        vm.signal_named(if failure.is_lock() { lock_error } else { "sqlite-error" }, &[details])
    })?;
    let values = values.as_vector().map_or(values, |vector| vm.list_of(vector.slots().iter()));
    vm.list_length(values)?;
    for (parameter, value) in (1..).zip(values.items()) {
        let datum = to_datum(vm, value)?.ok_or_else(|| error(vm, "invalid argument"))?;
        statement.bind(parameter, &datum).map_err(|failure| signal_of(vm, "sqlite-error", &failure))?;
    }
    Ok(statement)
}

fn signal_of(vm: &Leaf, error: &str, failure: &Failure) -> Signal {
    vm.signal_named(error, &[external_string(vm, &failure.message).into()])
}

/// `first`, and the rows after it. As in Emacs, a failure only ends them.
fn rows(vm: &mut Vm, statement: &mut Statement, first: Option<Vec<Datum>>) -> Result<Value> {
    let (mut rows, mut next) = (ListBuilder::default(), first);
    while let Some(row) = next {
        let row = row_to_list(vm, row)?;
        rows.push(vm, row);
        vm.poll()?;
        next = statement.step().unwrap_or(None);
    }
    Ok(rows.finish())
}

fn column_names(vm: &Leaf, statement: &Statement) -> Value {
    vm.list_of(statement.column_names().map(|name| external_string(vm, &name)))
}

#[primitive("sqlite-execute")]
fn execute(vm: &mut Vm, Open(database): Open, query: Value, values: OrNil) -> Result<Value> {
    let mut statement = prepare(vm, &database, query, values, "sqlite-locked-error")?;
    match statement.step() {
        Ok(None) => Ok(value!(vm, database.changes())),
        Ok(first) => rows(vm, &mut statement, first),
        Err(failure) if failure.is_lock() => Err(signal_of(vm, "sqlite-locked-error", &failure)),
        Err(failure) => Err(signal_of(vm, "sqlite-error", &failure)),
    }
}

#[primitive("sqlite-select")]
fn select(
    vm: &mut Vm,
    owner: ForeignObject<Sqlite>,
    query: Value,
    values: OrNil,
    form: OrNil,
) -> Result<Value> {
    let database = owner.database(vm)?;
    let mut statement = prepare(vm, &database, query, values, "sqlite-error")?;
    if form == sym!(vm, "set") {
        let contents = Contents::Set { statement: Some(statement).into(), is_exhausted: false.into() };
        vm.note_foreign_memory(STATEMENT_BYTES);
        return Ok(vm.foreign(Sqlite { name: owner.name.clone(), contents }, []).value());
    }
    let first = statement.step().unwrap_or(None);
    let rows = rows(vm, &mut statement, first)?;
    Ok(if form == sym!(vm, "full") { vm.cons(column_names(vm, &statement), rows) } else { rows })
}

#[primitive("sqlite-execute-batch")]
fn execute_batch(Open(database): Open, statements: LispString) -> bool {
    database.run(&external_bytes(statements))
}

#[primitive("sqlite-transaction")]
fn begin(Open(database): Open) -> bool {
    database.run(b"begin")
}

#[primitive("sqlite-commit")]
fn commit(Open(database): Open) -> bool {
    database.run(b"commit")
}

#[primitive("sqlite-rollback")]
fn roll_back(Open(database): Open) -> bool {
    database.run(b"rollback")
}

#[primitive("sqlite-pragma")]
fn pragma(Open(database): Open, pragma: LispString) -> bool {
    database.run(&[b"PRAGMA ", &external_bytes(pragma)[..]].concat())
}

#[primitive("sqlite-load-extension")]
fn load_extension(vm: &mut Vm, Open(database): Open, module: LispString) -> Result<bool> {
    let text = module.to_text();
    let name = text.rsplit('/').next().unwrap_or_default();
    let is_allowed =
        name.strip_prefix("libsqlite3_mod_").unwrap_or(name).split_once('.').is_some_and(|(stem, suffix)| {
            EXTENSIONS.split(' ').any(|allowed| allowed == stem)
                && (matches!(suffix, "so" | "dylib") || suffix.eq_ignore_ascii_case("dll"))
        });
    if !is_allowed {
        return Err(error(vm, "Module name not on allowlist"));
    }
    let file = lisp_system::expand_file_name(vm, module, NIL)?;
    Ok(database.load_extension(&lisp_system::path(vm, file)?).is_ok())
}

#[primitive("sqlite-next")]
fn next(vm: &mut Vm, set: ForeignObject<Sqlite>) -> Result<Value> {
    let row = set.with_set(vm, |statement, is_exhausted| {
        if is_exhausted.get() {
            Ok(None)
        } else {
            statement.step().inspect(|row| is_exhausted.set(row.is_none()))
        }
    })?;
    row.map_err(|failure| signal_of(vm, "sqlite-error", &failure))?
        .map_or(Ok(NIL), |row| row_to_list(vm, row))
}

#[primitive("sqlite-columns")]
fn columns(vm: &Leaf, set: ForeignObject<Sqlite>) -> Result<Value> {
    set.with_set(vm, |statement, _| column_names(vm, statement))
}

#[primitive("sqlite-more-p")]
fn has_more(vm: &Leaf, set: ForeignObject<Sqlite>) -> Result<bool> {
    set.with_set(vm, |_, is_exhausted| !is_exhausted.get())
}

#[primitive("sqlite-finalize")]
fn finalize(vm: &Leaf, set: ForeignObject<Sqlite>) -> Result<bool> {
    set.with_set(vm, |_, _| ()).map(|()| set.close())
}
