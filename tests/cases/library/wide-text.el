;;; -*- lexical-binding: t -*-
;; Scans and the reader pass over runs of characters beyond ASCII, whose syntax may change between two scans.
(defun states (text)
  (erase-buffer)
  (insert text)
  (mapcar (lambda (end) (let ((state (parse-partial-sexp 1 end))) (list (nth 0 state) (nth 3 state) (nth 4 state) (nth 5 state))))
          (list (/ (point-max) 2) (- (point-max) 12) (point-max))))

(with-temp-buffer
  (let* ((parent (copy-syntax-table emacs-lisp-mode-syntax-table))
         (table (make-syntax-table parent))
         (text "(a \"日本語の文字列 and 「かな」 ＼\" (b 文字列のつづき\" c) ; 註釈の文 。 (d 終わり\n (e \"é𝄞 tail of it")
         (entry (string-to-syntax ".")))
    (set-syntax-table table)
    (print (states text))
    (modify-syntax-entry ?＼ "\\" table)
    (print (states text))
    (modify-syntax-entry ?。 ">" parent)
    (print (states text))
    (modify-syntax-entry '(?「 . ?」) "|" parent)
    (print (states text))
    (set-char-table-range table ?＼ entry)
    (print (states text))
    (setcar entry (car (string-to-syntax "\\")))
    (print (states text))
    ;; The same ASCII entries in another table.
    (set-syntax-table (make-syntax-table emacs-lisp-mode-syntax-table))
    (print (states text))
    (print (list (scan-sexps 4 1) (progn (search-backward ";") (forward-comment 1) (point))))))

(let ((source (concat "; 註釈 \"(\n(setq seen (list \"日本\\\"語é" (string #x3fff80) "文\" '記号 ; 終わり (\n \"𝄞\"))")))
  (defvar seen)
  (print (read source))
  (print (mapcar #'symbol-with-pos-pos (read-positioning-symbols "(日本 ;註釈\n 語 é)")))
  (with-temp-buffer
    (insert source "\n(error \"never\")")
    ;; The gap lies within the run.
    (search-backward "語") (insert "のなか")
    (eval-region 1 (1+ (line-end-position 2)))
    (print seen)
    (narrow-to-region 1 (1- (point)))
    (print (condition-case error (eval-buffer) (error (car error))))))
