;;; Whatever measures text by the rules of redisplay fontifies it first.  -*- lexical-binding: t -*-

(defmacro in-fresh-window (fontifier &rest body)
  (declare (indent 1))
  `(with-temp-buffer
     (switch-to-buffer (current-buffer))
     (dotimes (line 100) (insert (format "(defun a () %3d)\n" line)))
     (goto-char 900)
     (set-window-start nil 511)
     (setq-local fontification-functions (list ,fontifier))
     (prin1 (progn ,@body))
     (terpri)))

(defun mark-fontified (at)
  (put-text-property at (min (point-max) (+ at 100)) 'fontified t))

(dolist (form '((move-to-window-line 3) (window-text-pixel-size) (window-text-pixel-size nil 30 90) (buffer-text-pixel-size)
                (posn-point (posn-at-x-y 3 3)) (line-pixel-height) (move-point-visually 1)
                (scroll-up) (recenter) (vertical-motion 3) (count-screen-lines)))
  (let (calls)
    (in-fresh-window (lambda (at) (push (list at fontification-functions inhibit-redisplay) calls) (mark-fontified at))
      (list form (eval form t) (reverse calls)))))

(in-fresh-window (lambda (at) (put-text-property 2 8 'invisible t) (mark-fontified at))
  (window-text-pixel-size nil 1 17))

(in-fresh-window (lambda (at) (mark-fontified at) (error "Muted"))
  (window-text-pixel-size nil 1 17))

(in-fresh-window (lambda (_) (erase-buffer))
  (condition-case error (move-to-window-line 3) (error error)))

(in-fresh-window (lambda (_) (erase-buffer))
  (condition-case error (window-text-pixel-size nil 30 60) (error error)))
