;;; -*- lexical-binding: t -*-
;; What each kind of destination receives.

(prin1 (with-temp-buffer
         (insert (propertize "a" 'face 'bold))
         (princ (propertize "b" 'face 'italic) (current-buffer))
         (prin1 'c (current-buffer))
         (buffer-string)))
(terpri)
(dolist (text (list "\311" "é" (string-to-multibyte "\311")))
  (let (chars)
    (princ text (lambda (char) (push char chars)))
    (prin1 (list chars (with-temp-buffer (princ text (current-buffer)) (append (buffer-string) nil)))))
  (princ text)
  (let ((standard-display-table (make-display-table)))
    (princ text))
  (terpri))
