;;; costly-replacements.el --- where replace-buffer-contents settles for a longer edit  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defun random-text (len letters) (concat (mapcar (lambda (_) (+ ?a (below letters))) (make-list len nil))))

(defun kept (old new costs)
  "A digest of which characters of OLD survive its replacement by NEW."
  (with-temp-buffer
    (insert new)
    (let ((source (current-buffer)))
      (with-temp-buffer
        (dotimes (index (length old))
          (insert (propertize (substring old index (1+ index)) 'index index)))
        (replace-buffer-contents source nil costs)
        (let ((indices (mapcar (lambda (at) (get-text-property at 'index)) (number-sequence 1 (buffer-size)))))
          (list (equal (buffer-string) new) (length (remq nil indices)) (substring (md5 (format "%S" indices)) 0 6)))))))

(dolist (costs '(nil -1 0 1 2 3 5 9 64))
  (check costs (mapcar (lambda (_) (kept (random-text (1+ (below 150)) 4) (random-text (1+ (below 150)) 4) costs))
                       (make-list 8 nil))))
(dotimes (_ 6)
  (let ((shared (mapcar (lambda (_) (random-text (+ 10 (below 150)) 20)) (make-list 150 nil))))
    (check "long runs" (kept (mapconcat (lambda (part) (concat part (random-text (below 6) 20))) shared)
                             (mapconcat (lambda (part) (concat part (random-text (below 6) 20))) shared) nil))))
(check "no integer" (kept "a" "b" 1.5))
