;;; redisplay.el --- what a redisplay does besides drawing, and glyph strings  -*- lexical-binding: t; coding: utf-8 -*-

(defmacro try (&rest forms)
  `(dolist (form ',forms)
     (let ((print-escape-newlines t))
       (prin1 (condition-case err (eval form t) (error err)))
       (terpri))))

(defun geometry nil (list (frame-height) (window-edges) (window-start) (window-end) (point) (window-old-point)))

(defvar starts nil)

(switch-to-buffer "long")

(dotimes (line 200) (insert (format "line %d\n" line)))

(add-hook 'fontification-functions (lambda (at) (put-text-property at (min (point-max) (+ at 100)) 'fontified t))
          nil t)

(add-hook 'window-scroll-functions (lambda (_ start) (push start starts)) nil t)

(try
 (list (redisplay t) (geometry) (text-property-any 1 (point-max) 'fontified t)))

(setq redisplay-skip-initial-frame nil)

(try
 (list (redisplay t) (geometry)))

(try
 (progn (goto-char 1) (redisplay t) (geometry)))

(try
 (progn (scroll-up) (redisplay t) (geometry)))

(try
 (progn (forward-line 60) (redisplay t) (geometry)))

(try
 starts)

(try
 (mapcar (lambda (at) (get-text-property at 'fontified)) (list 1 300 (point) 1200)))

(try
 (seq-subseq (composition-get-gstring 1 3 nil "ab一") 1))

(try
 (composition-get-gstring 1 1 nil nil))

(try
 (composition-get-gstring 0 1 nil "\377"))

(try
 (font-shape-gstring 1 nil))

(try
 (font-shape-gstring [[nil 97] nil] nil))
