;;; debuggers.el --- debug-on-entry, trace and Edebug on hot code  -*- lexical-binding: t -*-

(require 'debug)
(require 'edebug)
(require 'trace)

(defconst source "(defun square (x) (let ((y (* x x))) y))")
(eval (read source) t)

(defun sum (n &optional at action)
  "Add up N squares, and call ACTION before the one with the index AT."
  (let ((total 0))
    (dotimes (i n total)
      (when (eq i at) (funcall action))
      (setq total (+ total (square i))))))

(defun show (&rest values) (prin1 values) (terpri))

(defun heat ()
  (message "heating")
  (dotimes (_ 9) (sum 3000))
  (show 'hot (sum 3000))
  (message "hot"))

(heat)
(let* (entries
       (debugger (lambda (kind &rest _)
                   (push (list kind (backtrace-frame 0 'square)) entries))))
  (show (sum 3000 2998 (lambda () (debug-on-entry 'square))) entries)
  (cancel-debug-on-entry 'square))

(heat)
(show (sum 3000 2998 (lambda () (trace-function 'square)))
      (with-current-buffer "*Messages*" (seq-filter (lambda (line) (string-search "square" line))
                                                    (split-string (buffer-string) "\n"))))
(untrace-function 'square)

(heat)
(let* ((stops 0)
       (seen nil)
       ;; In place of the command loop, look at a variable after each form, and change it in the last call.
       (after (lambda (_before _after value)
                (setq stops (1+ stops))
                (when (eq (edebug-eval 'x) 2999)
                  (push (edebug-eval '(and (= x 2999) (ignore-errors (prog1 y (setq y (1+ y)))))) seen))
                value))
       (edebug-behavior-alist `((edebug edebug-default-enter ignore ,after))))
  (show (sum 3000 2900 (lambda ()
                         (with-temp-buffer
                           (emacs-lisp-mode)
                           (setq lexical-binding t)
                           (insert source)
                           (let ((standard-output #'ignore)) (edebug-defun)))))
        stops seen))
(eval (read source) t)

(heat)

;; Edebug notes where each definition is from the point at which its reader is called.
(with-temp-buffer
  (insert "1 ; one\n\n  (list \"é\") \n2")
  (let* (points
         (load-read-function (lambda (buffer) (push (point) points) (read buffer))))
    (eval-buffer)
    (show (nreverse points))))
