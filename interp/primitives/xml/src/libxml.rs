//! The system's libxml2, opened when it is first needed.

use lisp_os::c_string;
use lisp_os::libraries::Library;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::LazyLock;

/// Version 2.14 changed the name, but none of what is used here.
pub const FILE_NAMES: [&str; 2] = ["libxml2.so.16", "libxml2.so.2"];

const RECOVER: c_int = 1;
const NO_ERRORS: c_int = 1 << 5;
const NO_WARNINGS: c_int = 1 << 6;
const NO_BLANKS: c_int = 1 << 8;
const NO_NETWORK: c_int = 1 << 11;
/// Without the options that substitute entities or load a DTD, nothing is read but the text.
const OPTIONS: c_int = NO_ERRORS | NO_WARNINGS | NO_BLANKS | NO_NETWORK;

/// From a text, its length, its URL, its encoding and the options.
type Read =
    unsafe extern "C" fn(*const u8, c_int, *const c_char, *const c_char, c_int) -> Option<NonNull<Links>>;
type Free = unsafe extern "C" fn(NonNull<Links>);

pub struct Libxml {
    read_xml: Read,
    read_html: Read,
    free: Free,
}

#[derive(Clone, Copy)]
pub enum Dialect {
    Xml,
    Html,
}

impl Libxml {
    /// `None` if it is not installed.
    pub fn get() -> Option<&'static Libxml> {
        static LIBXML: LazyLock<Option<Libxml>> =
            LazyLock::new(|| FILE_NAMES.into_iter().find_map(|name| Libxml::open(name).ok()));
        LIBXML.as_ref()
    }

    fn open(name: &str) -> Result<Libxml, Vec<u8>> {
        // SAFETY: the types are those of libxml2's headers.
        unsafe {
            let library = Library::open(name.as_bytes(), false)?;
            library.function::<unsafe extern "C" fn()>(b"xmlInitParser")?();
            Ok(Libxml {
                read_xml: library.function(b"xmlReadMemory")?,
                read_html: library.function(b"htmlReadMemory")?,
                free: library.function(b"xmlFreeDoc")?,
            })
        }
    }

    /// `None` if the text is not well formed, or longer than libxml2 can count.
    pub fn parse(&self, dialect: Dialect, text: &[u8], url: &[u8]) -> Option<Document> {
        let (read, options) = match dialect {
            Dialect::Xml => (self.read_xml, OPTIONS),
            Dialect::Html => (self.read_html, OPTIONS | RECOVER),
        };
        // SAFETY: the text has this length, and the other two are C strings.
        let top = unsafe {
            read(
                text.as_ptr(),
                text.len().try_into().ok()?,
                c_string(url).as_ptr(),
                c"utf-8".as_ptr(),
                options,
            )
        };
        top.map(|top| Document { top, free: self.free })
    }
}

pub struct Document {
    top: NonNull<Links>,
    free: Free,
}

impl Document {
    pub fn children(&self) -> impl Iterator<Item = Node<'_>> {
        Node { links: self.top, document: self }.children()
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        // SAFETY: no node outlives the document.
        unsafe { (self.free)(self.top) }
    }
}

/// What documents, nodes and attributes all start with.
#[repr(C)]
struct Links {
    private: *mut c_void,
    kind: c_int,
    name: *const c_char,
    first_child: Option<NonNull<Links>>,
    last_child: *mut c_void,
    parent: *mut c_void,
    next: Option<NonNull<Links>>,
    previous: *mut c_void,
    document: *mut c_void,
}

/// The start of an `xmlNode`.
#[repr(C)]
struct WholeNode {
    links: Links,
    namespace: *mut c_void,
    content: *const c_char,
    first_attribute: Option<NonNull<Links>>,
}

const ELEMENT: c_int = 1;
const TEXT: c_int = 3;
const CDATA: c_int = 4;
const ENTITY_REFERENCE: c_int = 5;
const COMMENT: c_int = 8;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    links: NonNull<Links>,
    document: &'a Document,
}

pub enum Content<'a> {
    Element,
    Text(&'a [u8]),
    Comment(&'a [u8]),
    Other,
}

impl<'a> Node<'a> {
    fn links(self) -> &'a Links {
        // SAFETY: the document owns the node, and does not change.
        unsafe { self.links.as_ref() }
    }

    fn whole(self) -> Option<&'a WholeNode> {
        let is_whole = matches!(self.links().kind, ELEMENT | TEXT | CDATA | ENTITY_REFERENCE | COMMENT);
        // SAFETY: as for `links`, and a node of these kinds is an `xmlNode`.
        is_whole.then(|| unsafe { self.links.cast().as_ref() })
    }

    fn string(self, text: *const c_char) -> Option<&'a [u8]> {
        // SAFETY: the callers pass a field that is null, or a C string that the document owns.
        (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
    }

    fn row(self, first: Option<NonNull<Links>>) -> impl Iterator<Item = Node<'a>> {
        let node = move |links| Node { links, document: self.document };
        std::iter::successors(first.map(node), move |previous| previous.links().next.map(node))
    }

    pub fn name(self) -> &'a [u8] {
        self.string(self.links().name).unwrap_or_default()
    }

    fn text(self) -> Option<&'a [u8]> {
        self.string(self.whole()?.content)
    }

    pub fn content(self) -> Content<'a> {
        match self.links().kind {
            ELEMENT => Content::Element,
            TEXT | CDATA => self.text().map_or(Content::Other, Content::Text),
            COMMENT => self.text().map_or(Content::Other, Content::Comment),
            _ => Content::Other,
        }
    }

    pub fn children(self) -> impl Iterator<Item = Node<'a>> {
        self.row(self.links().first_child)
    }

    /// The name of each attribute that has a value, and the first piece of that.
    pub fn attributes(self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        let first =
            self.whole().filter(|node| node.links.kind == ELEMENT).and_then(|node| node.first_attribute);
        self.row(first).filter_map(|attribute| Some((attribute.name(), attribute.children().next()?.text()?)))
    }
}
