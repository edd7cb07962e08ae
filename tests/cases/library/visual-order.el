;;; visual-order.el --- moving point left and right through text that runs both ways  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defun steps (direction)
  (mapcar (lambda (at) (goto-char at) (condition-case problem (move-point-visually direction) (error (car problem))))
          (number-sequence 1 (point-max))))

(setq bidi-paragraph-direction nil)
(dolist (text '("abc\ndef \u05d0\u05d1\u05d2 \u05d3\u05d4 xyz\nx \u05d0\u05d1\u05d2 abc \u05d3\u05d4\n"
                "\u05d0\u05d1 abc 12 \u05d2\n\u05d3\u05d4" "a \u05d0 12 (\u05d1) b"))
  (erase-buffer)
  (insert text)
  (check "right" (steps 1))
  (check "left" (steps -1)))
(check "in no window" (with-temp-buffer (insert "abc") (move-point-visually -1)))
