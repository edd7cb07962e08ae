;;; Colors, and measuring windows and text  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  `(progn ,@(mapcar (lambda (form) `(progn (prin1 (condition-case error ,form (error error))) (terpri))) forms)))

(show
 (mapcar #'color-values-from-color-spec '("#f05" "#1fb0C5" "#12345" "#" "#éé1" "rgb:f/23/abc" "rgb:1/2" "rgbi:0/0.5/1e-1" "rgbi:0/2/0" "red"))
 (color-distance "red" "blue")
 (color-distance '(1000 2000 3000) "#808080")
 (color-distance "red" '(1 2 3) nil #'list)
 (color-distance "no such color" "red")
 (mapcar #'color-gray-p '("gray" "black" "red" "nothing"))
 (mapcar #'color-supported-p '("red" "nothing"))
 (mapcar (lambda (place) (coordinates-in-window-p place (selected-window))) '((3 . 4) (3 . 23) (90 . 1)))
 (window-minibuffer-p (window-at 0 24))
 (other-window-for-scrolling)
 (with-temp-buffer (insert "abc\nde") (buffer-text-pixel-size))
 (get-display-property 0 'height (propertize "a" 'display '((raise 1) (height 2))))
 (let ((make (lambda (x) (lambda () x)))) (list (function-equal (funcall make 1) (funcall make 2)) (function-equal make #'car)))
 (let (ran) (run-at-time 0 nil (lambda () (setq ran t))) (input-pending-p t) ran)
 (progn (save-window-excursion) (window-edges)))

(show
 (face-all-attributes 'default (selected-frame))
 (mapcar #'face-inverse-video-p '(region match))
 (face-foreground 'minibuffer-prompt)
 (mapcar (lambda (name) (frame-parameter nil name)) '(background-mode display-type cursor-color)))

(show (mapcar #'func-arity '(window-buffer window-total-width set-window-hscroll window-combination-limit frame-list)))
