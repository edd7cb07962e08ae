;;; random-regexps.el --- seeded patterns against seeded texts  -*- lexical-binding: t -*-

(load (expand-file-name "../generator" (file-name-directory load-file-name)) nil t)
;; Some seeds make a pattern that backtracks for a minute.
(setq seed 7)

(defvar batches (string-to-number (or (getenv "SPOOR_TEST_CASES") "20")))

(defun random-item (depth)
  (pcase (below (if (> depth 0) 10 7))
    ((or 0 1) (pick ["a" "b" "A" "é" " " "-" "1" "ab"]))
    (2 (pick ["^" "$" "\\b" "\\<" "\\>" "\\_<" "\\_>" "\\B"]))
    ((or 3 4 5 6)
     (concat (pick ["." "a" "[ab]" "[^a]" "[^\n]" "[^ é]" "\\w" "\\W" "\\s-" "\\s_" "[[:alpha:]]" "[0-9]"
                    "[[:space:]a]" "[^[:word:]-]" "[[:upper:]]"])
             (pick ["" "*" "+" "+" "?" "*?" "\\{2\\}" "\\{1,3\\}" "\\{2,\\}"])))
    (7 (concat "\\(" (pick ["a" "." "\\w"]) (random-pattern (1- depth)) "\\)" (pick ["" "" "?" "*" "+"])))
    (8 (concat "\\(?:" (random-pattern (1- depth)) "\\|" (random-pattern (1- depth)) "\\)"))
    (9 "\\(?9:[ab]+\\).\\9")))

(defun random-pattern (depth)
  (mapconcat (lambda (_) (concat "\\(?:" (random-item depth) "\\)")) (make-list (1+ (below 3)) nil)))

(defun random-text ()
  (let ((text (mapconcat (lambda (_) (pick ["a" "a" "b" "ab" "A" " " " " "-" "1" "\n" "é" "É" "λ"]))
                         (make-list (below 24) nil))))
    (when (and (length> text 4) (zerop (below 3)))
      (put-text-property 2 4 'syntax-table (string-to-syntax (pick ["w" " " "_"])) text))
    text))

(defun outcome (found)
  (and found (list found (seq-filter #'numberp (match-data t)))))

(dotimes (batch batches)
  (let (outcomes)
    (dotimes (_ 200)
      (let* ((pattern (random-pattern 2))
             (text (random-text))
             (case-fold-search (zerop (below 2)))
             (start (below (1+ (length text)))))
        (push (list pattern text (outcome (string-match pattern text start))) outcomes)
        (with-temp-buffer
          (insert text)
          (let ((bound (1+ (below (point-max)))))
            (goto-char (1+ start))
            (push (outcome (looking-at pattern)) outcomes)
            (push (outcome (funcall (if (< bound (point)) #'re-search-backward #'re-search-forward) pattern bound t))
                  outcomes)
            (push (following-char) outcomes)))))
    (princ (format "%d %s\n" batch (md5 (prin1-to-string outcomes) nil nil 'utf-8-unix)))))

;; A pattern that has failed often rules places out by their first bytes.
(dotimes (batch (/ batches 2))
  (let (outcomes)
    (dotimes (_ 40)
      (let ((pattern (mapconcat (lambda (_)
                                  (concat (pick ["" "" "^" "^" "\\`" "\\=" "\\(^\\)?"])
                                          (random-pattern 2)
                                          (pick ["" "" "1" "b\\'" "$"])))
                                (make-list (1+ (below 2)) nil) "\\|"))
            (case-fold-search (zerop (below 2))))
        (dotimes (_ 60)
          (let ((text (random-text)))
            (push (outcome (string-match pattern text)) outcomes)
            (with-temp-buffer
              (insert text)
              (push (outcome (re-search-backward pattern nil 'move)) outcomes)
              (push (outcome (re-search-forward pattern (max (point) (1- (point-max))) t)) outcomes))))))
    (princ (format "often %d %s\n" batch (md5 (prin1-to-string outcomes) nil nil 'utf-8-unix)))))
