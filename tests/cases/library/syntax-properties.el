;;; Parsing while syntax properties come and go in every way.  -*- lexical-binding: t -*-

(defvar seed 1)

(defun roll (limit)
  (setq seed (% (* seed 48271) 2147483647))
  (% seed limit))

(put 'fence 'syntax-table (string-to-syntax "|"))

(with-temp-buffer
  (setq-local parse-sexp-lookup-properties t)
  (insert (apply #'concat (make-list 12 "(ab cd) ")))
  (let ((syntaxes (mapcar #'string-to-syntax '("." "w" "(" ")" "\""))) (digest ""))
    (dotimes (round 6000)
      (let* ((start (1+ (roll (- (buffer-size) 8)))) (end (+ start 1 (roll 6))))
        (pcase (roll 9)
          ((or 0 1) (put-text-property start end 'syntax-table (nth (roll 6) syntaxes)))
          (2 (put-text-property start end 'face (roll 3)))
          (3 (remove-text-properties start end '(syntax-table nil category nil)))
          (4 (put-text-property start (1+ start) 'category 'fence))
          (5 (set-text-properties start end nil))
          (6 (goto-char start) (insert-and-inherit "x") (delete-region end (1+ end)))
          (7 (goto-char start) (insert (buffer-substring end (1+ end))) (delete-region end (1+ end)))
          (8 (put-text-property start (1+ start) 'face (- -1 round))
             (plist-put (text-properties-at start) 'syntax-table (nth (roll 5) syntaxes)))))
      (setq digest (md5 (format "%s%S" digest (take 7 (parse-partial-sexp 1 (point-max))))))
      (when (= (% round 1000) 999)
        (princ (concat digest "\n"))))))
