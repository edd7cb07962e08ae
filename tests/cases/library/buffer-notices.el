;;; buffer-notices.el --- what locals, replacements and files tell or keep  -*- lexical-binding: t; coding: utf-8 -*-

(defmacro try (&rest forms)
  `(dolist (form ',forms)
     (let ((print-escape-newlines t))
       (prin1 (condition-case err (eval form t) (error err)))
       (terpri))))

(defvar-local shadowed nil)

(defun logged (function)
  (with-current-buffer (messages-buffer) (let ((inhibit-read-only t)) (erase-buffer)))
  (let ((inhibit-message t)) (with-temp-buffer (funcall function)))
  (with-current-buffer (messages-buffer) (buffer-string)))

(try
 (logged (lambda nil (let ((shadowed 1)) (make-local-variable 'shadowed)))))

(try
 (logged (lambda nil (let ((shadowed 1)) (with-temp-buffer (make-local-variable 'shadowed))))))

(try
 (logged (lambda nil (setq shadowed 2) (let ((shadowed 1)) (make-local-variable 'shadowed)))))

(try
 (logged (lambda nil (let ((fill-column 1) (tab-width 2)) (setq-local fill-column 3 tab-width 4)))))

(try
 (logged (lambda nil (let ((case-fold-search nil)) (setq-local case-fold-search t)))))

(defun changes (old new)
  (let ((source (generate-new-buffer "source")) calls)
    (with-current-buffer source (insert new))
    (with-temp-buffer
      (insert old) (add-hook 'after-change-functions (lambda (&rest call) (push call calls)) nil t)
      (list (replace-buffer-contents source) (buffer-string) (point) calls))))

(try
 (list (changes "" "ab") (changes "ab" "") (changes "" "") (changes "ab" "ab") (changes "abc" "axc")))

(try
 (let ((file (make-temp-file "charsets")) (coding-system-for-write 'iso-2022-7bit))
   (with-temp-file file
     (insert (propertize "一" 'charset 'korean-ksc5601) (propertize "一" 'charset 'japanese-jisx0208)))
   (with-temp-buffer (insert-file-contents-literally file) (delete-file file) (string-to-list (buffer-string)))))
