//! Rows in ClickHouse's Native format: each column, and each part of a nested one, is a stream.
//!
//! A row is encoded as soon as it is made, since a batch of structs takes three times the memory,
//! and ClickHouse takes twice as long over nested columns that come row by row. The `clickhouse`
//! crate's Native writer cannot be read back, and sends each long string as a chunk of its own.
//!
//! A block names its columns' types, and ClickHouse converts them to the table's.

use std::borrow::Cow;
use std::marker::PhantomData;

use bytes::Buf;
use foldhash::HashMap;
use prost::encoding::{decode_varint, encode_varint};
use serde_bytes::ByteBuf;
use spanwarden_core::model::Text;

use super::{Attributes, Blob, Nanos};

pub trait Column: Sized {
    const STREAMS: usize = 1;

    fn type_name() -> String;

    /// Adds the value to the first [`Self::STREAMS`] of the streams.
    fn push_to(&self, streams: &mut [Stream]);

    /// Reads the next value that was pushed.
    fn pull(cursors: &mut [Cursor<'_>]) -> Self;

    fn frame(streams: &[Stream], out: &mut Vec<u8>) {
        streams[..Self::STREAMS].iter().for_each(|stream| out.extend_from_slice(&stream.bytes));
    }
}

/// A struct as the columns of a table.
pub trait Table: Column {
    const FIELDS: &[&str];

    fn frame_columns(streams: &[Stream], out: &mut Vec<u8>);

    fn column_names() -> Vec<&'static str> {
        Self::FIELDS.iter().map(|field| column_name(field)).collect()
    }
}

/// Declares a struct that is a row of a table, or a tuple in one.
macro_rules! columns {
    ($(#[$meta:meta])* $visible:vis struct $name:ident { $($seen:vis $field:ident: $kind:ty,)+ }) => {
        $(#[$meta])* $visible struct $name { $($seen $field: $kind,)+ }

        const _: () = {
            use $crate::rows::native::{Column, Cursor, Stream, Table, frame_column, next};

            impl Column for $name {
                const STREAMS: usize = 0 $(+ <$kind>::STREAMS)+;

                fn type_name() -> String {
                    let fields = [$(format!("`{}` {}", stringify!($field), <$kind>::type_name())),+];
                    format!("Tuple({})", fields.join(", "))
                }

                fn push_to(&self, streams: &mut [Stream]) {
                    let mut at = 0;
                    $(self.$field.push_to(&mut streams[next::<$kind>(&mut at)]);)+
                }

                fn pull(cursors: &mut [Cursor<'_>]) -> Self {
                    let mut at = 0;
                    Self { $($field: <$kind>::pull(&mut cursors[next::<$kind>(&mut at)]),)+ }
                }
            }

            impl Table for $name {
                const FIELDS: &[&str] = &[$(stringify!($field)),+];

                fn frame_columns(streams: &[Stream], out: &mut Vec<u8>) {
                    let mut at = 0;
                    $(frame_column::<$kind>(stringify!($field), &streams[next::<$kind>(&mut at)], out);)+
                }
            }
        };
    };
}
pub(super) use columns;

/// The streams of the field that starts `at`, which moves on past them.
pub fn next<T: Column>(at: &mut usize) -> std::ops::Range<usize> {
    *at += T::STREAMS;
    *at - T::STREAMS..*at
}

pub fn frame_column<T: Column>(field: &str, streams: &[Stream], out: &mut Vec<u8>) {
    put_string(column_name(field).as_bytes(), out);
    put_string(T::type_name().as_bytes(), out);
    T::frame(streams, out);
}

fn column_name(field: &str) -> &str {
    field.trim_start_matches("r#")
}

#[inline]
fn put_string(bytes: &[u8], out: &mut Vec<u8>) {
    match bytes.len() {
        short @ ..0x80 => out.push(short as u8),
        long => encode_varint(long as u64, out),
    }
    out.extend_from_slice(bytes);
}

/// Rows of one table.
pub struct Block<T> {
    rows: usize,
    streams: Vec<Stream>,
    table: PhantomData<fn(T)>,
}

impl<T> Default for Block<T> {
    fn default() -> Self {
        Self { rows: 0, streams: Vec::new(), table: PhantomData }
    }
}

impl<T: Table> Block<T> {
    /// An empty block with room for about as much as this one holds.
    pub fn successor(&self) -> Self {
        let sized = |stream: &Stream| Stream {
            bytes: Vec::with_capacity(stream.bytes.len() * 9 / 8),
            ..Stream::default()
        };
        Self { streams: self.streams.iter().map(sized).collect(), ..Self::default() }
    }

    pub fn extend(&mut self, rows: &[T]) {
        if !rows.is_empty() {
            self.streams.resize_with(T::STREAMS, Stream::default);
            self.rows += rows.len();
            rows.iter().for_each(|row| row.push_to(&mut self.streams));
        }
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    pub fn bytes(&self) -> usize {
        self.streams.iter().map(|stream| stream.bytes.len() + stream.dictionary.bytes).sum()
    }

    pub fn rows(&self) -> impl Iterator<Item = T> {
        let mut cursors: Vec<Cursor<'_>> = (self.streams.iter())
            .map(|stream| Cursor {
                rest: &stream.bytes,
                count: 0,
                dictionary: &stream.dictionary.entries,
            })
            .collect();
        (0..self.rows).map(move |_| T::pull(&mut cursors))
    }

    /// The block as ClickHouse reads it. It must have rows.
    pub fn to_native(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.bytes() + 64 * T::STREAMS);
        encode_varint(T::FIELDS.len() as u64, &mut out);
        encode_varint(self.rows as u64, &mut out);
        T::frame_columns(&self.streams, &mut out);
        out
    }
}

#[derive(Default)]
pub struct Stream {
    bytes: Vec<u8>,
    /// The elements of all arrays so far.
    count: u64,
    dictionary: Dictionary,
}

#[derive(Default)]
struct Dictionary {
    entries: Vec<Blob>,
    /// By address, which is an entry's own for as long as it is held here.
    indexes: HashMap<usize, u32>,
    bytes: usize,
}

impl Stream {
    /// Arrays are told apart by where each ends.
    fn put_length(&mut self, length: usize) {
        self.count += length as u64;
        self.bytes.extend_from_slice(&self.count.to_le_bytes());
    }
}

/// A place in a [`Stream`], which holds only what was pushed, so that reading cannot fail.
pub struct Cursor<'a> {
    rest: &'a [u8],
    count: u64,
    dictionary: &'a [Blob],
}

impl<'a> Cursor<'a> {
    fn length(&mut self) -> u64 {
        let end = self.rest.get_u64_le();
        end - std::mem::replace(&mut self.count, end)
    }

    fn string(&mut self) -> &'a [u8] {
        let length = decode_varint(&mut self.rest).expect("a length was pushed") as usize;
        self.rest.split_off(..length).expect("a string was pushed")
    }

    fn text(&mut self) -> &'a str {
        str::from_utf8(self.string()).expect("text was pushed")
    }
}

macro_rules! plain {
    ($($kind:ty: $name:literal, |$value:ident, $out:ident| $push:expr, |$from:ident| $pull:expr;)+) => {$(
        impl Column for $kind {
            fn type_name() -> String {
                $name.into()
            }

            #[inline]
            fn push_to(&self, streams: &mut [Stream]) {
                let ($value, $out) = (self, &mut streams[0].bytes);
                $push;
            }

            fn pull(cursors: &mut [Cursor<'_>]) -> Self {
                let $from = &mut cursors[0];
                $pull
            }
        }
    )+};
}
plain! {
    bool: "Bool", |it, out| out.push(u8::from(*it)), |from| from.rest.get_u8() == 1;
    u8: "UInt8", |it, out| out.push(*it), |from| from.rest.get_u8();
    u16: "UInt16", |it, out| out.extend_from_slice(&it.to_le_bytes()), |from| from.rest.get_u16_le();
    u32: "UInt32", |it, out| out.extend_from_slice(&it.to_le_bytes()), |from| from.rest.get_u32_le();
    u64: "UInt64", |it, out| out.extend_from_slice(&it.to_le_bytes()), |from| from.rest.get_u64_le();
    i32: "Int32", |it, out| out.extend_from_slice(&it.to_le_bytes()), |from| from.rest.get_i32_le();
    f64: "Float64", |it, out| out.extend_from_slice(&it.to_le_bytes()), |from| from.rest.get_f64_le();
    Nanos: "DateTime64(9)", |it, out| out.extend_from_slice(&it.0.to_le_bytes()), |from| Nanos(from.rest.get_u64_le());
    String: "String", |it, out| put_string(it.as_bytes(), out), |from| from.text().into();
    Text: "String", |it, out| put_string(it.as_bytes(), out), |from| from.text().into();
    Cow<'static, str>: "String", |it, out| put_string(it.as_bytes(), out), |from| from.text().to_owned().into();
    ByteBuf: "String", |it, out| put_string(it, out), |from| ByteBuf::from(from.string());
}

impl<T: Column + Default + Copy> Column for Option<T> {
    const STREAMS: usize = 1 + T::STREAMS;

    fn type_name() -> String {
        format!("Nullable({})", T::type_name())
    }

    fn push_to(&self, streams: &mut [Stream]) {
        self.is_none().push_to(streams);
        self.unwrap_or_default().push_to(&mut streams[1..]);
    }

    fn pull(cursors: &mut [Cursor<'_>]) -> Self {
        let (is_null, value) = (bool::pull(cursors), T::pull(&mut cursors[1..]));
        (!is_null).then_some(value)
    }
}

impl<T: Column> Column for Vec<T> {
    const STREAMS: usize = 1 + T::STREAMS;

    fn type_name() -> String {
        format!("Array({})", T::type_name())
    }

    fn push_to(&self, streams: &mut [Stream]) {
        streams[0].put_length(self.len());
        self.iter().for_each(|item| item.push_to(&mut streams[1..]));
    }

    fn pull(cursors: &mut [Cursor<'_>]) -> Self {
        (0..cursors[0].length()).map(|_| T::pull(&mut cursors[1..])).collect()
    }
}

impl Column for Attributes {
    const STREAMS: usize = 3;

    fn type_name() -> String {
        "Map(String, String)".into()
    }

    fn push_to(&self, streams: &mut [Stream]) {
        streams[0].put_length(self.0.len());
        for (key, value) in &self.0 {
            key.push_to(&mut streams[1..]);
            value.push_to(&mut streams[2..]);
        }
    }

    fn pull(cursors: &mut [Cursor<'_>]) -> Self {
        let count = cursors[0].length();
        Self((0..count).map(|_| (Cow::pull(&mut cursors[1..]), cursors[2].text().into())).collect())
    }
}

/// Sent once a block however many rows share it. It cannot be nested, since the version that it
/// starts with would then belong before the enclosing column.
impl Column for Blob {
    fn type_name() -> String {
        "LowCardinality(String)".into()
    }

    fn push_to(&self, streams: &mut [Stream]) {
        let Dictionary { entries, indexes, bytes } = &mut streams[0].dictionary;
        let index = *indexes.entry(self.0.as_ptr().addr()).or_insert_with(|| {
            *bytes += self.0.len();
            entries.push(self.clone());
            entries.len() as u32 - 1
        });
        index.push_to(streams);
    }

    fn pull(cursors: &mut [Cursor<'_>]) -> Self {
        let index = u32::pull(cursors);
        cursors[0].dictionary[index as usize].clone()
    }

    fn frame(streams: &[Stream], out: &mut Vec<u8>) {
        const VERSION: u64 = 1;
        const UINT32_INDEXES: u64 = 2;
        const OWN_DICTIONARY: u64 = 0b11 << 9;
        let (entries, indexes) = (&streams[0].dictionary.entries, &streams[0].bytes);
        for number in [VERSION, UINT32_INDEXES | OWN_DICTIONARY, entries.len() as u64] {
            out.extend_from_slice(&number.to_le_bytes());
        }
        entries.iter().for_each(|entry| put_string(&entry.0, out));
        out.extend_from_slice(&(indexes.len() as u64 / 4).to_le_bytes());
        out.extend_from_slice(indexes);
    }
}
