;; -*- lexical-binding: t -*-
;; The coding systems that can encode a character, by each way that a charset has of naming its own.
(dolist (char '(#xa0 #xe9 #x141 #x3b1 #x416 #x5d0 #xe01 #x2014 #x20ac #x3042 #x4e00 #x9fa5 #xac00 #xff61 #x20000))
  (let ((codings (mapcar #'symbol-name (find-coding-systems-string (string char)))))
    (princ (format "%x %d %s\n" char (length codings) (md5 (format "%s" (sort codings #'string<)))))))
