;;; editing.el --- buffers, markers, properties, overlays and undo  -*- lexical-binding: t -*-

(defmacro show (&rest forms)
  `(progn ,@(mapcar (lambda (form) `(progn (prin1 (condition-case error ,form (error error))) (terpri))) forms)))

(defvar-local local 'default)

(show
 (with-temp-buffer
   (dotimes (i 3000) (insert (format "é%d😀\n" i)))
   (goto-char 9000)
   (insert "ü")
   (mapcar (lambda (at) (list (char-after at) (position-bytes at) (byte-to-position (position-bytes at))))
           '(1 19000 2500 9000 12001)))
 (with-temp-buffer
   (insert "abcdef")
   (let ((stays (copy-marker 3)) (moves (copy-marker 3 t)))
     (goto-char 3) (insert "XY") (delete-region 1 2)
     (list (+ stays 0) (max moves 1) (min stays 9) (value< stays moves))))
 (with-temp-buffer
   (insert (propertize "ab" 'face 'bold) "cd")
   (goto-char 3) (insert-and-inherit "X")
   (put-text-property 2 5 'n 1)
   (list (buffer-string) (next-single-property-change 1 'n) (previous-single-property-change 6 'face)))
 (concat (propertize "a" 'x 1 'y 2) (format "<%3s>" (propertize "b" 'z 3)))
 (with-temp-buffer
   (insert "abcdef")
   (let ((overlay (make-overlay 2 4)))
     (overlay-put overlay 'evaporate t)
     (list (get-char-property 2 'evaporate) (progn (delete-region 2 4) (overlay-buffer overlay)))))
 (with-temp-buffer
   (buffer-enable-undo)
   (insert "one two") (undo-boundary) (delete-region 2 5)
   (primitive-undo 1 buffer-undo-list)
   (buffer-string))
 (with-temp-buffer
   (setq local 'own)
   (list (let ((local 'bound)) (with-temp-buffer local)) local (default-value 'local)))
 (with-temp-buffer (insert "a\tb") (list (current-column) (move-to-column 4 t) (buffer-string)))
 (with-temp-buffer
   (insert (propertize "ab" 'inhibit-read-only t) "cd")
   (setq buffer-read-only t)
   (list (car (condition-case error (delete-region 1 4) (error error))) (delete-and-extract-region 1 2)))
 (with-current-buffer (messages-buffer)
   (let ((size (buffer-size)) (inhibit-message t)) (message "") (message "%s" "") (- (buffer-size) size)))
 (mapcar #'internal-lisp-face-attribute-values '(:underline :box))
 ;; The optimizer replaces a slot under this function's handler by popping it.
 (save-window-excursion (split-window) (other-window 1) (window-edges)))
