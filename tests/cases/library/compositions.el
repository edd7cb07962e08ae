;;; compositions.el --- compositions in legacy codings, and automatic ones  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

;; Emacs gives a composition up when its work space, which is as long as the input, is full.
(defvar padding (apply #'concat (make-list 20 "\e(B")))

(dolist (text '("x\e0ab\e1y" "\e0a\e1\e0b\e1" "\e2a%b\e1" "\e2aq!b\e1" "\e2a\e1" "\e3XY\e0ab\e1" "\e4Xr\"Y\e0abc\e1"
                "\e$B$\"\e0$$$&\e1$(\e(B" "\e0a\r\nb\e1" "a\r\n\e0bc\e1\r\n" "\e0ab" "\e0\e1" "\e2a%\e1" "\e3X\e1" "\e0a\e0b\e1"
                "\e4X\e0a" "\e0abcdefghijklmnopq\e1"))
  (check "iso-2022" (decode-coding-string (concat text padding) 'iso-2022-7bit)))
(dolist (text '("x\200\362\244\242aby" "\200\364\246\242XYab" "\200\365\250\242X!\"Yab" "\200\362\244\242\201\351a"
                "\200\240\341\241\351z" "\200\377\240\341\245\240\342z" "\200a"))
  (check "emacs-mule" (decode-coding-string (concat text " " (apply #'concat (make-list 9 "\222\244\242"))) 'emacs-mule)))

(set-terminal-coding-system 'utf-8-unix)
(insert "ae\u0301\u0302b \u0928\u092e\u0938\u094d\u0924\u0947 \U0001F468\u200d\U0001F469 \U0001F44D\U0001F3FD"
        " \U0001F1EB\U0001F1F7 \u1112\u1161\u11ab\nx\u200db o\u0308")
(defun everywhere (function) (mapcar function (number-sequence 1 (point-max))))

(check "glyphs" (string-glyph-split (buffer-string)))
(check "shaped" (find-composition 0 nil "e\u0301"))
(dolist (limit (list nil 1 (point-max)))
  (check "found" (everywhere (lambda (at) (take 2 (find-composition at limit))))))
(check "columns" (mapcar (lambda (column) (goto-char 1) (list (move-to-column column) (point))) (number-sequence 0 20)))
(check "steps" (everywhere (lambda (at) (goto-char at) (ignore-errors (execute-kbd-macro "\C-f")) (point))))
(check "width" (string-pixel-width "e\u0301 \U0001F468\u200d\U0001F469"))
(check "in no window" (with-temp-buffer (insert "e\u0301") (find-composition 1)))
(check "turned off" (let ((auto-composition-mode nil)) (find-composition 2)))
(check "explicit" (progn (erase-buffer) (insert "abcde") (compose-region 2 5) (goto-char 2) (execute-kbd-macro "\C-f") (point)))
