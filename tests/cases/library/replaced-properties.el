;;; What `replace-match' leaves of the old text's runs of properties, in the buffer and in the undo list.  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defun random-text (length)
  (let ((text (substring "abcdefghij" 0 length)))
    (dotimes (_ (below 4))
      (let ((a (below (1+ length))) (b (below (1+ length))))
        (put-text-property (min a b) (max a b) (one-of 'a 'b) (below 2) text)))
    text))

(dotimes (_ 20)
  (let (outcomes)
    (dotimes (_ 50)
      (with-temp-buffer
        (insert (random-text 10))
        (buffer-enable-undo)
        (let ((start (1+ (below 7))))
          (set-match-data (list start (+ start (below 5)))))
        (replace-match (random-text (below 5)) t t)
        (push (list (buffer-string) buffer-undo-list) outcomes)))
    (princ (format "%s %S\n" (md5 (prin1-to-string outcomes)) (car outcomes)))))
