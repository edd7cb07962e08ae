;;; overlays-of-windows.el --- an overlay for one window changes no other's layout  -*- lexical-binding: t -*-

(let* ((own (selected-window))
       (other (split-window)))
  (dolist (properties '((invisible t) (display "xy") (line-prefix "......") (before-string "abcdefgh")))
    (dolist (window '(own other nil))
      (with-temp-buffer
        (set-window-buffer own (current-buffer))
        (insert "first line\nsecond and longest line\nthird\nlast\n")
        (let ((overlay (make-overlay 12 38)))
          (apply #'overlay-put overlay properties)
          (overlay-put overlay 'window (pcase window ('own own) ('other other))))
        (print (list properties window
                     (mapcar (lambda (lines) (goto-char 1) (list (vertical-motion lines) (point))) '(1 2 3 4))
                     (mapcar (lambda (lines) (goto-char (point-max)) (list (vertical-motion lines) (point))) '(-1 -2 -3))
                     (compute-motion 1 '(0 . 0) 40 nil 60 nil own)
                     (count-screen-lines)
                     (window-text-pixel-size own)
                     (progn (goto-char 39) (current-column))))))))
