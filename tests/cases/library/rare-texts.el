;;; rare-texts.el --- corners of formatting, editing and scanning  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  `(dolist (form ',forms)
     (let ((print-escape-newlines t) (print-escape-nonascii t))
       (prin1 (with-temp-buffer (condition-case error (eval form t) (error error))))
       (terpri))))

(defun c-like (text)
  (set-syntax-table (make-syntax-table))
  (modify-syntax-entry ?/ ". 124b")
  (modify-syntax-entry ?* ". 23")
  (modify-syntax-entry ?- "_ 12b")
  (modify-syntax-entry ?\n "> b")
  (modify-syntax-entry ?| "\" 3")
  (modify-syntax-entry ?# ". 4")
  (setq-local parse-sexp-ignore-comments t)
  (insert text))

;; Widths and properties in `format'.
(show (format "é%-4s|" "/\300")
      (format "%s%4s" "é" "\300")
      (format (propertize "%5s" 'z 1) (concat "a" (propertize "b" 'k 1)))
      (format "%5s" (concat "a" (propertize "b" 'k 1)))
      (format (concat (propertize "%" 'z 1) (propertize "%" 'y 1) "a")))

;; The order of properties in a replacement.
(show (replace-regexp-in-string "." "x\\&y" (propertize "a" 'b 1 'c 2))
      (replace-regexp-in-string "." "\\&\\&-\\&" (propertize "a" 'b 1 'c 2)))

;; Editing.
(show (progn (insert (propertize "maß" 'k 1) " und " (propertize "zahl" 'k 2)) (upcase-region 1 (point-max)) (buffer-string))
      (progn (buffer-enable-undo) (insert "ab cd") (undo-boundary) (upcase-word -1) (take 2 buffer-undo-list))
      (progn (insert "A") (goto-char 1) (looking-at "A") (replace-match (propertize "é" 'k 1)) (buffer-string))
      (progn (insert (propertize "abc" 'k 1)) (put-text-property 2 3 'k 2) (delete-region 2 3) (buffer-string))
      (progn (insert (propertize "a" 'k 1)) (erase-buffer) (insert "b") (set-text-properties 1 2 nil))
      (progn (insert "ab") (translate-region 1 3 (make-char-table 'other)))
      (let (changes)
        (add-hook 'after-change-functions (lambda (&rest range) (push range changes)) nil t)
        (insert-buffer-substring (current-buffer))
        changes)
      (progn (insert "ab") (make-overlay 2 2) (make-overlay 3 3) (mapcar #'overlay-start (car (overlay-lists))))
      (progn (insert "abcdef") (narrow-to-region 3 5)
             (list (next-single-char-property-change 3 'k nil 1) (previous-single-char-property-change 4 'k nil 7))))

;; Comments that start within an atom or after an escape, and closers with no comment.
(show (progn (c-like "a \\//b\n(c) d") (list (parse-partial-sexp 1 7) (parse-partial-sexp 1 5) (parse-partial-sexp 1 (point-max))))
      (progn (c-like "a b--c") (parse-partial-sexp 1 (point-max)))
      (progn (c-like "/a") (parse-partial-sexp 1 3 nil t))
      (progn (c-like "(a) |# ") (scan-sexps (point) -1)))

;; Others.
(defvar watched 0)
(show (let (changes)
        (add-variable-watcher 'watched (lambda (_ value how _where) (push (list value how) changes)))
        (let ((watched 1)) (make-local-variable 'watched))
        changes)
      (let ((completion-ignore-case t)) (try-completion "" '("Abc" "ab" "Aa")))
      (let ((other (make-indirect-buffer (current-buffer) "other")))
        (insert-before-markers "ab")
        (with-current-buffer other (list (point-min) (point) (point-max))))
      (mapcar #'car (accessible-keymaps '(keymap (27 keymap (?a keymap) (?b keymap)) (?c keymap))))
      (time-add 1.0e+INF 1)
      (time-less-p 1 1.0e+INF)
      (time-equal-p 1 0.0e+NaN)
      (base64-decode-string "QQ=" t)
      (base64-decode-string "QQ==" t))
