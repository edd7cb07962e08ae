;;; overlay-precedence.el --- which of several overlays gives a property  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defun lay (priorities)
  "Make four overlays over position 6. Emacs orders those of one span by address, so each has its own."
  (insert "abcdefghijkl")
  (let (spans)
    (while (length< spans 4)
      (let ((span (list (+ 2 (below 5)) (+ 7 (below 5)))))
        (unless (member span spans)
          (push span spans)
          (let ((overlay (apply #'make-overlay span)))
            (overlay-put overlay 'span span)
            (overlay-put overlay 'priority (nth (below (length priorities)) priorities))))))))

(dotimes (_ 100)
  (with-temp-buffer
    (lay '(nil nil 0 1))
    (prin1 (mapcar (lambda (overlay) (overlay-get overlay 'span)) (overlays-at 6 t))))
  (with-temp-buffer
    (lay '(nil (nil . 1) (0 . 2) (0 . -1) (-1 . 5)))
    (prin1 (mapcar (lambda (at) (get-char-property at 'span)) '(4 6 8)))
    (terpri)))

;; An overlay may belong to one window.
(with-temp-buffer
  (insert "abc")
  (switch-to-buffer (current-buffer))
  (let ((other (split-window)) (overlay (make-overlay 1 3)))
    (overlay-put overlay 'face 'bold)
    (overlay-put overlay 'window other)
    (print (list (get-char-property 1 'face) (get-char-property 1 'face other)
                 (get-char-property 1 'face (selected-window))))))
