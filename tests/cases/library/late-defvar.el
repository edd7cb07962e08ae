;; -*- lexical-binding: t -*-
;; A library cannot make a variable special that a caller has bound lexically, whatever lies between the two.
(let ((file (make-temp-file "late" nil ".el" "(defvar late 1)")))
  (print (condition-case e (let ((late 2)) (load file nil t) late) (error e)))
  (delete-file file))
(print (eval '(let ((own 1)) (progn (defvar other) (defvar own 2))) t))
