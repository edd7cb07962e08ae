;;; hidden-lines.el --- selective display beside invisible text, and lines in display strings  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defun show (selective &rest parts)
  (erase-buffer)
  (setq selective-display selective buffer-invisibility-spec '((t . t)))
  (apply #'insert parts))
(defun hidden (text) (propertize text 'invisible t))
(defun everywhere (function) (mapcar (lambda (at) (goto-char at) (funcall function)) (number-sequence 1 (point-max))))

(check "columns in plain text" (show t "ab\rcd") (everywhere #'current-column))
(check "columns among properties" (show t "ab" (hidden "\r") "cd") (everywhere #'current-column))
(check "down" (show 2 "\n  d" (hidden "c\n")) (everywhere (lambda () (list (vertical-motion 1) (point)))))
(check "on an ellipsis" (show nil (hidden "ab") "c\n") (posn-point (posn-at-x-y 1 0)))
(check "lines in a string" (show nil (propertize "c" 'display "x\ny") "ab") (window-text-pixel-size))
