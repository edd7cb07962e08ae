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

;; Joining, cutting, ordering and hashing on both sides of sixteen bytes, in cells that longer texts have used.
(churn)
(let* ((sources (list "abcdefghijklmnopqrs" "ab\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" "abcdefg\377ijklmnopqrs"
                      (string-to-multibyte "abcdefghijklmnopqrs") "abcdefghijklmn\u00e9pqrs"))
       (parts (mapcan (lambda (source) (mapcar (lambda (end) (substring source 0 end)) '(0 1 2 3 8 9 14 15 16 17))) sources))
       (table (make-hash-table :test 'equal))
       (sum 0))
  (dolist (a parts)
    (dolist (b parts)
      (let ((joined (concat a b)))
        (puthash joined (1+ (gethash (concat a "" b) table 0)) table)
        (dolist (n (append joined (substring joined (/ (length joined) 2))
                           (mapcar (lambda (truth) (if truth 1 0))
                                   (list (multibyte-string-p joined) (string< a b) (equal a b)))))
          (setq sum (% (+ (* sum 31) n) 1000000007))))))
  (print (list sum (hash-table-count table))))
