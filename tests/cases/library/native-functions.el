;;; native-functions.el --- the library's functions where it is installed as native code  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defvar splitter (symbol-function 'split-string))

(check "kinds"
       (mapcar (lambda (test) (funcall test splitter))
               '(subrp type-of cl-type-of native-comp-function-p primitive-function-p subr-primitive-p byte-code-function-p
                       closurep compiled-function-p functionp special-form-p)))
(check "what stays bytecode"
       (mapcar #'type-of (list (symbol-function 'string-to-list) (cdr (symbol-function 'when)) (symbol-function 'seq-elt)
                               (apply-partially #'+ 1))))
(check "description" (list splitter (subr-name splitter) (subr-arity splitter) (func-arity 'apply-partially)
                           (subr-native-lambda-list splitter) (cl-prin1-to-string splitter)
                           (type-of (subr-native-comp-unit splitter)) (cadr (subr-type splitter))))
(dolist (look '(length copy-sequence make-closure vconcat (lambda (function) (aref function 0))))
  (check "no slots" (funcall look splitter)))
(check "documentation" (list (documentation 'cadr) (help-function-arglist splitter) (help-function-arglist splitter t)))
(check "commands" (list (interactive-form 'kill-line) (command-modes 'Buffer-menu-mark) (commandp 'keyboard-quit)))
(check "no name" (with-temp-buffer (Buffer-menu-mode) buffer-stale-function))
(check "a doc string is inlined as text" (aref (symbol-function 'string-to-list) 4))
(check "the compiler" (progn (require 'bytecomp) (symbol-function 'byte-compile)))
(check "called with too few" (funcall splitter))

(defun too-many () (condition-case problem (copy-tree (error "Evaluated") 2 3) (error problem)))
(check "evaluated with too many" (delete-dups (mapcar (lambda (_) (too-many)) (make-list 50 nil))))

(advice-add 'string-trim-left :filter-return #'upcase)
(check "advised" (list (string-trim-left " a") (advice--cd*r (symbol-function 'string-trim-left))))
(advice-remove 'string-trim-left #'upcase)

(defun frames-under (function)
  "The named frames between FUNCTION and the error that it signals."
  (catch 'frames
    (handler-bind ((error (lambda (_)
                            (let ((names (mapcar #'cadr (backtrace-frames))))
                              (throw 'frames (seq-filter (lambda (name) (or (symbolp name) (subrp name)))
                                                         (take (seq-position names 'handler-bind-1) names)))))))
      (funcall function))))

(dolist (failing (list (lambda () (split-string 1))
                       (lambda () (error "Failed"))
                       (lambda () (alist-get 1 2))
                       (lambda () (run-mode-hooks 1))
                       (lambda () (string-join '(1)))
                       (lambda () (macroexpand-1 '(when)))
                       (byte-compile '(lambda () (length (1+ (symbol-value 'splitter)))))))
  (check "frames" (delete-dups (mapcar (lambda (_) (remq 'funcall (memq 'backtrace-frames (frames-under failing))))
                                       (make-list 20 nil)))))

(check "preloaded" (list (last preloaded-file-list 5) (car (member "leim/leim-list.el" preloaded-file-list))))
