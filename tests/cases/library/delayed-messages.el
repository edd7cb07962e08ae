;;; delayed-messages.el --- messages that interrupt a function which takes long  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defun is-logged (text) (with-current-buffer "*Messages*" (and (string-search text (buffer-string)) t)))

(setq inhibit-message t)
(check "while it computes"
       (with-delayed-message (0.05 "Computing")
         (let ((deadline (+ (float-time) 20)))
           (while (and (not (is-logged "Computing")) (< (float-time) deadline))))
         (list (is-logged "Computing") timer-list)))
(check "while it waits" (with-delayed-message (0.05 "Waiting") (sleep-for 0.3) (is-logged "Waiting")))
(check "in time" (with-delayed-message (0.1 "Never") 'done) (sleep-for 0.2) (is-logged "Never"))
