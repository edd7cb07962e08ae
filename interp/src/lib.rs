//! The Emacs Lisp runtime, assembled from its parts.
