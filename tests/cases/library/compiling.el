;;; compiling.el --- what the byte-compiler's output depends on  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  `(progn ,@(mapcar (lambda (form) `(progn (prin1 (condition-case error ,form (error error))) (terpri))) forms)))

(defun print-numbered (object)
  (let ((print-circle t) (print-continuous-numbering t) (print-number-table (make-hash-table :test 'eq)))
    (puthash (car object) "#$" print-number-table)
    (prin1-to-string object)))

(show
 (make-hash-table :test 'eq :purecopy t)
 (let ((shared (list 1)))
   (list (print-numbered (list "file" shared shared)) (prin1-to-string 0) (print-numbered (list "file" shared shared))))
 (mapcar #'special-variable-p '(values top-level features))
 (progn (with-temp-buffer (insert ";; -*- lexical-binding: t -*-\n(defvar only-in-that-text)") (eval-buffer))
        (memq 'only-in-that-text macroexp--dynvars))
 (type-of (make-finalizer #'ignore))
 (length (decode-coding-string "\355\240\200" 'utf-8))
 (format-time-string "%H %Z" -14182940 "CET-1CEST,M3.5.0,M10.5.0/3"))

;; Primitives that batch mode has no use for are still known.
(require 'bytecomp)
(let ((byte-compile-log-warning-function (lambda (text &rest _) (print text))))
  (byte-compile '(lambda () (set-frame-size nil 1 1) (make-network-process :name "n" :service 1) (font-get))))
