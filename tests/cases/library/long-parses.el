;;; -*- lexical-binding: t -*-
;; Parses skim their text.  Seeded random texts, tables and goals, with and without properties.

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defconst pieces
  '("(" "(" "(" ")" ")" ")" "[" "]" " " " " " " "\n" "word" "two words " "a-symbol " "'" "é" "\"text\"" "\"a\\\"b\""
    "; note\n" "\\(" "/* note */" "// note\n" "@" "?\\\"" ";;; \\\n\"more\" (\n" "\"two\nlines (\\\\\"" "1 + 2" "the quick brown fox "))

(defun c-like-table ()
  (let ((table (make-syntax-table)))
    (modify-syntax-entry ?/ ". 124b" table)
    (modify-syntax-entry ?* ". 23" table)
    (modify-syntax-entry ?\n "> b" table)
    table))

(dolist (table (list emacs-lisp-mode-syntax-table (c-like-table)))
  (dolist (properties '(nil t))
    (with-temp-buffer
      (set-syntax-table table)
      (setq-local parse-sexp-lookup-properties properties)
      (dotimes (_ 1500)
        (insert (pick pieces))
        (when properties
          (pcase (below 12)
            (0 (put-text-property (1- (point)) (point) 'syntax-table (string-to-syntax (pick '("." "_")))))
            ((or 1 2 3) (put-text-property (1- (point)) (point) 'face (pick '(bold italic)))))))
      ;; The gap is in the middle.
      (goto-char (/ (point-max) 2))
      (insert " ")
      (let (results)
        (dotimes (round 1500)
          (setq-local comment-end-can-be-escaped (zerop (% round 2)))
          (let* ((from (1+ (below (- (point-max) 1200))))
                 (state (parse-partial-sexp from (+ from (below (pick '(20 200 1100)))) (pick '(nil nil nil -2 0 3)) nil nil
                                            (pick '(nil nil nil t syntax-table)))))
            (push (cons (point) state) results)))
        (princ (format "%S %s\n" (car results) (md5 (prin1-to-string results))))))))
