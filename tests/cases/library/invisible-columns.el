;;; invisible-columns.el --- moving to a column among invisible text  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(dotimes (_ 300)
  (with-temp-buffer
    (setq buffer-invisibility-spec '(hidden (folded . t)) indent-tabs-mode (= (below 2) 0))
    (dotimes (_ 10) (insert (aref "abc\t\t\n漢" (below 7))))
    (dotimes (_ (1+ (below 2)))
      (let ((from (1+ (below 11))) (to (1+ (below 11))) (kind (if (= (below 4) 0) 'folded 'hidden)))
        (if (= (below 3) 0)
            (overlay-put (make-overlay from to) 'invisible kind)
          (put-text-property from to 'invisible kind))))
    (goto-char (1+ (below 11)))
    (let ((print-escape-newlines t))
      (prin1 (list (current-column) (move-to-column (below 12) (nth (below 3) '(nil split t))) (point)
                   (buffer-substring-no-properties 1 (point-max))))
      (terpri))))
