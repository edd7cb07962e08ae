;;; searching.el --- regexps, syntax and coding systems  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  `(progn ,@(mapcar (lambda (form) `(progn (prin1 (condition-case error ,form (error error))) (terpri))) forms)))

(defun groups (regexp string) (and (string-match regexp string) (match-data)))

(show
 (groups "\\(a*\\)*b" "aab") (groups "\\(?2:x\\|xy\\)\\{2,3\\}?z" "xyxz") (groups "\\_<a-b\\_>" "xa-b a-b")
 (groups "\\(é+\\)-\\1" "Éé-éÉ") (groups "[^[:space:]]+$" "a b\nc") (groups "aB" "ABaB")
 (groups "\\(" "") (groups "[a" "") (groups "a\\{2,1\\}" "")
 (progn (posix-string-match "a\\|ab" "ab") (match-end 0))
 (replace-regexp-in-string "\\(o+\\)" "<\\1x>" "foo FOO")
 (mapcar (lambda (old) (replace-regexp-in-string old "x y" old)) '("-Ab" "Ab-Cd" "Ab 1c" " A" "-AB"))
 (with-temp-buffer
   (emacs-lisp-mode)
   (insert "(a \"b)\" ; c)\n ?\\( d) e")
   (list (scan-sexps 1 1) (scan-sexps 21 -1) (parse-partial-sexp 1 12) (progn (goto-char 14) (forward-comment -1) (point))))
 (mapcar (lambda (coding) (decode-coding-string (encode-coding-string "aあ\n" coding) coding))
         '(utf-8-dos utf-16 euc-jp shift_jis iso-2022-jp))
 (append (encode-coding-string "é€" 'iso-8859-15) nil)
 (let ((map (make-sparse-keymap)))
   (keymap-set map "C-c M-x" #'ignore)
   (list map (key-description (where-is-internal #'ignore (list map) t))))
 (with-temp-buffer
   (switch-to-buffer (current-buffer))
   (execute-kbd-macro (kbd "a b c C-b C-u 2 x"))
   (buffer-string))
 (format-time-string "%F %T %-N %z" '(1000000000500 . 1000) 3600))

;; Syntax tables are cached, and each way of changing one shows at once.
(with-temp-buffer
  (let* ((parent (make-syntax-table))
         (table (make-syntax-table parent))
         (entry (string-to-syntax "w p"))
         (look (lambda () (princ (format "%S\n" (list (progn (goto-char 1) (skip-syntax-forward "w"))
                                                      (progn (string-match "\\w*" "a.b") (match-end 0))))))))
    (insert "a.b")
    (set-syntax-table table)
    (funcall look)
    (aset parent ?. entry)
    (funcall look)
    (setcar entry 1)
    (funcall look)
    (set-char-table-range table nil '(2))
    (funcall look)
    (set-char-table-range table nil nil)
    (set-char-table-parent table nil)
    (funcall look)))

;; A template's properties survive in a string, and in a buffer only if it has no escape.
(dolist (template (list (propertize "<\\1é\\\\\\2>" 'face 'bold) (propertize "<>" 'face 'bold)))
  (with-temp-buffer
    (insert (propertize "xλy" 'face 'italic))
    (goto-char 1)
    (re-search-forward "\\(λ\\)\\(z\\)?")
    (replace-match template t)
    (princ (format "%S %S\n" (buffer-substring-no-properties 1 (point-max)) (get-text-property 2 'face)))))

;; Many lines at once.
(with-temp-buffer
  (dotimes (line 3000) (insert (make-string (% line 7) ?é) "\n"))
  (goto-char 5000)
  (insert "gap")
  (dolist (count '(17 500 1700 4000 -17 -600 -2000 -4000))
    (goto-char 5100)
    (princ (format "%S\n" (list (forward-line count) (point))))))

;; A run of capitals that ignores case gives back no small letter beyond ASCII.
(let ((case-fold-search t))
  (dolist (rest '("+é" "*É" "+e" "+\\(é\\|ü\\)" "+\\(é\\|1\\)" "+\\(é\\|a\\)" "+é+" "+é?$" "?é" "+?é" "\\{1,\\}é" "+[é]"))
    (princ (format "%s %S\n" rest (string-match (concat "[[:upper:]]" rest) "ééeé")))))
(with-temp-buffer
  (dolist (pattern '("\\w+\\>." "\\w\\{1,\\}\\>."))
    (princ (format "%s %S\n" pattern (string-match pattern "aあ")))))
