;;; targets.el --- what each fuzz target does with its input  -*- lexical-binding: t -*-

(defun fuzz--both (bytes)
  "BYTES as they are, and as multibyte text."
  (list bytes (string-as-multibyte bytes)))

(defun fuzz-reader (input)
  (let ((print-circle t))
    (dolist (text (fuzz--both input))
      (ignore-errors (prin1-to-string (read-from-string text))))))

(defun fuzz-bytecode (input)
  "Verify and translate a function, and give it too many arguments to run."
  (let ((table (make-hash-table :test #'eq))
        (count (% (aref input 0) 4)))
    (puthash 'a (aref input 1) table)
    (puthash 1 (aref input 2) table)
    (funcall (make-byte-code (* count 257) (substring input 3)
                             (vector table nil t 1 1.5 'car 'list 'fuzz--variable '(error) "text" #'make-closure)
                             16)
             1 2 3 4)))

(defun fuzz-regexp (input)
  "Match the pattern after the first line against that line, cut short."
  (dolist (text (fuzz--both input))
    (let ((newline (or (string-search "\n" text) -1)))
      (dolist (case-fold-search '(nil t))
        (ignore-errors
          (string-match (substring text (1+ newline)) (substring text 0 (min 8 (max newline 0)))))))))

(defvar fuzz--coding-systems (and (boundp 'coding-system-list) (vconcat coding-system-list)))

(defun fuzz-coding (input)
  (let ((system (aref fuzz--coding-systems
                      (% (+ (* 256 (aref input 0)) (aref input 1)) (length fuzz--coding-systems)))))
    (dolist (text (fuzz--both (substring input 2)))
      (ignore-errors (detect-coding-string text))
      (ignore-errors (encode-coding-string text system))
      (ignore-errors (encode-coding-string (decode-coding-string text system) system)))))

(while t
  (let ((call (fuzz--next-call)))
    (ignore-errors (apply (car call) (cdr call)))))
