;;; symbols-with-positions.el --- what a macro of the file being compiled passes to primitives  -*- lexical-binding: t -*-

(defconst forms
  '((key-description [mouse-2 C-f5])
    (with-temp-buffer (insert "ab") (goto-char 1) (list (re-search-forward "z" nil t) (point)))
    (with-temp-buffer (setq buffer-undo-list t) (insert "ab") buffer-undo-list)
    (with-temp-buffer
      (setq buffer-invisibility-spec '(hidden))
      (insert (propertize "abc" 'invisible 'hidden) "d")
      (current-column))
    (let ((text (propertize "ab" 'face 'bold))) (add-text-properties 0 2 '(face italic) text) (text-properties-at 0 text))
    (let ((map '(keymap (f1 . first)))) (define-key map [f2] 'second) (list (lookup-key map [f1]) map))
    (condition-case problem (signal 'arith-error '(1)) (error (list 'caught problem)))
    (condition-case nil (car 1) ((void-variable wrong-type-argument) 'second))
    (catch 'out (handler-bind ((arith-error (lambda (problem) (throw 'out problem)))) (/ 1 0)))
    (error-message-string '(error "Plain"))
    (secure-hash 'md5 (encode-coding-string "é" 'latin-1))
    (json-serialize '(:a t :b :null :c [:false]))
    (let ((print-length 1)) (prin1-to-string '(1 2) nil t))
    (func-arity '(lambda (a &optional b)))))

(dolist (form forms)
  (let ((positioned (read-positioning-symbols (prin1-to-string form))) (symbols-with-pos-enabled t) (print-symbols-bare t))
    (print (eval positioned t))))

(let ((source (make-temp-file "positions" nil ".el"
                              ";;; -*- lexical-binding: t -*-
(defmacro described () (condition-case nil (signal 'arith-error nil) (error (key-description [mouse-2]))))
(print (described))")))
  (byte-compile-file source)
  (load (concat source "c") nil t)
  (mapc #'delete-file (list source (concat source "c"))))

;; While positions are not enabled, such a symbol stands for nothing.
(defvar positioned-hook (list (position-symbol t 3)))
(let ((symbols-with-pos-enabled nil))
  (dolist (form `((run-hooks 'positioned-hook)
                  (condition-case nil (error "Passed") ((,(position-symbol 'error 1)) 'handled))
                  (condition-case nil (error "Passed") ((,(position-symbol t 3)) 'handled))
                  (condition-case nil (error "Passed") (,(position-symbol t 3) 'handled))))
    (print (condition-case error (eval form t) (error error)))))
