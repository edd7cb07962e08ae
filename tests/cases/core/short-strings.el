;;; short-strings.el --- strings on both sides of the size that fits in their own cells  -*- lexical-binding: t -*-

(defun churn ()
  (dotimes (i 3000) (make-string (% i 30) ?-))
  (garbage-collect))

(let ((strings (mapcar (lambda (length) (string-to-multibyte (make-string length ?a))) '(1 8 9 22 23 24 25)))
      (table (make-hash-table :test 'equal)))
  (churn)
  (dolist (char '(?日 ?b ?é))
    (dolist (string strings)
      (aset string 0 char)
      (puthash (copy-sequence string) (string-bytes string) table))
    (churn)
    (print (mapcar (lambda (string) (list string (gethash string table))) strings))))

;; Strings that differ in just one byte, wherever that is.
(let ((equals 0))
  (dotimes (length 40)
    (dotimes (at length)
      (let ((other (make-string length ?x)))
        (aset other at ?y)
        (when (or (equal other (make-string length ?x)) (eq (intern other) (intern (make-string length ?x))))
          (setq equals (1+ equals))))))
  (print equals))

;; The first character's properties follow each kind of change.
(let ((string (copy-sequence "abcdef")) seen)
  (dolist (change (list (lambda () (put-text-property 0 6 'p 1 string))
                        (lambda () (put-text-property 0 6 'p 2 string))
                        (lambda () (put-text-property 1 3 'p 3 string))
                        (lambda () (set-text-properties 0 1 nil string))
                        (lambda () (setq string (substring string 1)))))
    (funcall change)
    (push (get-text-property 0 'p string) seen))
  (print (nreverse seen)))
