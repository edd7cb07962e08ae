;;; debug-on-exit.el --- frames that are flagged to enter the debugger when they return  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defvar entries nil)
(setq debugger (lambda (kind &optional value) (push (list kind value) entries) (if (numberp value) (- value) value)))

(defun inner (index goal action)
  (when (= index goal)
    (backtrace-debug 0 t 'middle)
    (pcase action
      ('clear (backtrace-debug 0 nil 'middle))
      ('throw (throw 'out 7))))
  index)
(defun middle (index goal action) (1+ (inner index goal action)))
(defun direct (index goal action) (middle index goal action))
(defun applied (index goal action) (apply #'middle (list index goal action)))
(defun mapped (index goal action) (car (mapcar (lambda (index) (funcall 'middle index goal action)) (list index))))

(defun total (caller goal action)
  (setq entries nil)
  (let ((sum 0))
    (dotimes (index 3000)
      (setq sum (+ sum (catch 'out (funcall caller index goal action)))))
    (list sum entries)))

(dolist (round '(source bytecode))
  (dolist (caller '(direct applied mapped))
    (dolist (action '(nil clear throw))
      (check (list round caller action) (mapcar (lambda (goal) (total caller goal action)) '(0 2500)))))
  (mapc #'byte-compile '(inner middle direct applied mapped total)))

(check "a form" (setq entries nil) (list (eval '(if t (progn (backtrace-debug 0 t 'if) 3)) t) entries))
(check "a primitive" (setq entries nil) (list (eval '(mapc (lambda (_) (backtrace-debug 0 t 'mapc)) '(1)) t) entries))
