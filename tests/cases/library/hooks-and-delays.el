;;; hooks-and-delays.el --- what commands, change hooks and delayed messages leave behind  -*- lexical-binding: t; coding: utf-8 -*-

(defmacro try (&rest forms)
  `(dolist (form ',forms)
     (let ((print-escape-newlines t))
       (prin1 (condition-case err (eval form t) (error err)))
       (terpri))))

(try
 (let ((symbols-with-pos-enabled t))
   (format "%s" (interactive-form (read-positioning-symbols "(lambda () (interactive \"p\") 1)")))))

(try
 (with-temp-buffer
   (insert "1234567890") (setq buffer-undo-list nil)
   (let ((before-change-functions (list (lambda (from to) (delete-region (1- from) (1+ to)))))) (delete-region 2 5))
   (sort (mapcar #'cdr (seq-filter (lambda (entry) (markerp (car-safe entry))) buffer-undo-list)))))

(try
 (let ((inhibit-message t))
   (with-current-buffer (messages-buffer)
     (let ((inhibit-read-only t)) (erase-buffer)) (with-delayed-message (100 "never") (message "quick"))
     (with-delayed-message (0.01 "slow")
       (let ((stop (+ (float-time) 0.3))) (while (< (float-time) stop))) (message "done"))
     (buffer-string))))
