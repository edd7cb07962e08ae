;;; search-filters.el --- patterns that start with fixed text, or end at the end  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)

(defun several (most make) (mapconcat (lambda (_) (funcall make)) (make-list (below (1+ most)) nil)))
(defun letter () (one-of "a" "a" "b" "B" "k" "é" "É" "@" "`" "\n" "*"))

(defun piece ()
  (pcase (below 14)
    (0 (concat "\\(" (several 2 #'piece) "\\)" (one-of "" "" "?" "*" "+" "*?")))
    (1 (concat "\\(?:" (several 2 #'piece) "\\|" (several 2 #'piece) "\\)"))
    (2 (concat (one-of "[ab]" "[aA]" "[@`]" "[^a]" "\\w") (one-of "" "*" "+" "?")))
    (3 (one-of "\\b" "\\<" "\\_>" "\\'" "\\(?:$\\)"))
    (_ (regexp-quote (letter)))))

(defun pattern ()
  (let ((body (concat (piece) (several 3 #'piece))))
    (one-of body body (concat body "\\'") (concat "\\(" body "\\'\\)") (concat (piece) "\\|" body "\\'"))))

(dotimes (_ 6)
  (let ((found 0) results)
    (dotimes (_ 1500)
      (let* ((case-fold-search (one-of t nil)) (pattern (pattern)) (text (several 90 #'letter))
             (point (1+ (below (1+ (length text))))))
        (with-temp-buffer
          (insert text)
          (dolist (search (list (lambda () (string-match pattern text (1- point)))
                                (lambda () (re-search-forward pattern nil t))
                                (lambda () (re-search-forward pattern (+ point 20) t))
                                (lambda () (re-search-backward pattern nil t))
                                (lambda () (re-search-backward pattern (- point 35) t))))
            (goto-char point)
            (push (and (funcall search) (setq found (1+ found)) (cons (match-beginning 0) (match-end 0))) results)))))
    (princ (format "%d %s\n" found (md5 (prin1-to-string results))))))
