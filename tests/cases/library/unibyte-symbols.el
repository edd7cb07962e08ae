;;; unibyte-symbols.el --- symbols whose names are bytes  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defun name-of (symbol) (list (append (symbol-name symbol) nil) (multibyte-string-p (symbol-name symbol))))

(let ((symbol (intern "\351a")))
  (check "printed" (list (prin1-to-string symbol) (with-output-to-string (princ symbol)) (format "%s" symbol)))
  (check "read back" (list (eq symbol (read "\351a")) (eq symbol (read (prin1-to-string symbol))))))
(check "read" (mapcar (lambda (text) (name-of (read text))) (list "\303\251" "#:\351" (string-to-multibyte "\351b"))))
(check "from a buffer" (with-temp-buffer (set-buffer-multibyte nil) (insert "\351c") (goto-char 1) (name-of (read (current-buffer)))))

;; A new symbol's name is multibyte if the text that it was read from is. Those of the preloaded library are not.
(require 'ewoc)
(print (mapcar (lambda (symbol) (multibyte-string-p (symbol-name symbol)))
               (list 'first-seen-here (read "from-unibyte") (read (string-to-multibyte "from-multibyte"))
                     (read (string-to-multibyte "#:uninterned")) (read "#:uninterned") (intern "ewoc--node-left") 'when 'car
                     (with-temp-buffer (insert "from-a-buffer") (read (point-min-marker))))))
(print (multibyte-string-p (format "%s" 'first-seen-here)))
