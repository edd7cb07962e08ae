;;; -*- lexical-binding: t -*-
;; `format', `string-width' and `char-width' count the same columns, by the current buffer's settings.
(defun measure (text)
  (print (list (char-width (aref text 0)) (string-width text) (string-width text (if (get-text-property 1 'composition text) 0 1))
               (mapcar (lambda (template) (append (format template text) nil)) '("%7s" "%-5s|" "%.1s" "%.3s" "%6.4s"))
               (length (format "%6c" (aref text 0))) (length (format "%9S" (intern text))))))

(mapc #'measure '("é§α" "日本a" "\u3164☰x" "\t\ta" "\1\177" "\200\351"))
(print (seq-count (lambda (char) (/= (length (format "%12s" (string char))) (- 13 (char-width char))))
                  (append (number-sequence 1 #x3400) (number-sequence #x1F000 #x1FC00))))
(dolist (setting (list (lambda () (setq ctl-arrow nil))
                       (lambda () (setq tab-width 3))
                       (lambda () (aset char-width-table ?é 3))
                       (lambda () (aset char-width-table ?é 5000))
                       (lambda () (aset char-width-table ?é -3))
                       (lambda () (use-cjk-char-width-table 'ja_JP))
                       (lambda ()
                         (setq buffer-display-table (make-display-table))
                         (aset buffer-display-table ?a (vector ?x (make-glyph-code ?日 'bold) (cons ?y 1) 'junk))
                         (aset buffer-display-table ?é []))))
  (with-temp-buffer
    (let ((char-width-table (copy-sequence char-width-table)))
      (funcall setting)
      (mapc #'measure '("é§α" "\ta" "\1\177" "aab")))))

(measure (compose-string (copy-sequence "abc")))
(measure (compose-string (copy-sequence "xa日cyz") 1 4))
(measure (concat (compose-string (copy-sequence "ab") 0 2 ?日) (compose-string (copy-sequence "cd") 0 2 ?x)))
(measure (substring (compose-string (copy-sequence "abc")) 1))

;; On a line, each glyph of a display table takes a column, but for a tab, and a newline ends the count.
(dolist (glyphs '([?x ?\t ?日] [?x ?\n ?y] [] [junk ?\r ?z]))
  (with-temp-buffer
    (setq buffer-display-table (make-display-table) selective-display t)
    (aset buffer-display-table ?b glyphs)
    (insert "éb-b\tc")
    (print (cons (current-column) (mapcar (lambda (goal) (list (move-to-column goal) (point))) '(1 2 5 9 10 40))))))
