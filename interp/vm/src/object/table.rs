//! Hash tables.

use crate::value::typed_value;

typed_value!(
    /// A cell of `Pool::TABLE`, all of whose words are values.
    HashTable, TABLE, is_hash_table, as_hash_table
);
