;;; -*- lexical-binding: t -*-
;; Bounds of Emacs's own that show in results.
(defun repeated (count text) (apply #'concat (make-list count text)))

;; A parse knows the starts of at most 99 open lists.
(with-temp-buffer
  (emacs-lisp-mode)
  (dolist (depth '(98 99 100 105))
    (erase-buffer)
    (insert (make-string depth ?\() "a b))) c (\"d\" (e " (make-string 110 ?\)))
    (dolist (end '(4 5 7 10 14 18 60 106 125))
      (let ((state (parse-partial-sexp 1 (+ depth end))))
        (print (list (take 9 state) (length (nth 9 state)) (last (nth 9 state) 2)
                     (take 3 (parse-partial-sexp (point) (point-max) 50 nil state)) (point))))))
  (erase-buffer)
  (insert (repeated 110 "(a\n") "b")
  (let ((inhibit-message t)) (indent-region 1 (point-max)))
  (print (current-indentation))
  (print (md5 (buffer-string))))

(dolist (form '(;; Only 255 groups are recorded.
                (progn (string-match (repeated 300 "\\(a\\)") (repeated 400 "a")) (list (length (match-data)) (match-end 0)))
                (progn (string-match "\\(?300:a\\)\\(?255:b\\)" "ab") (mapcar #'match-beginning '(255 300 301)))
                (progn (string-match "\\(?256:a\\)*b" "aab") (match-data))
                (progn (string-match "\\(?300:a\\)" "ab") (replace-match "x" t t "ab" 300))
                ;; A few primitives take no bignum for a position.
                (goto-char (expt 2 70)) (copy-marker (- (expt 2 70))) (set-marker (make-marker) (expt 2 70))
                (set-window-start nil (expt 2 70)) (char-after (expt 2 70))
                (set-window-point nil (expt 2 70)) (eval-region (expt 2 70) 1)
                ;; Others take the nearest fixnum.
                (next-property-change 0 "a" (expt 2 70)) (previous-single-property-change 1 'face "a" (- (expt 2 70)))
                ;; A search for a composition in a string ends where the current buffer does.
                (find-composition 0 6 (compose-string (copy-sequence "xabcyz") 1 4))
                (with-temp-buffer (insert "abc") (find-composition 0 6 (compose-string (copy-sequence "xabcyz") 1 4)))
                ;; The reader's numbers.
                (read "#9223372036854775808=a") (read "#99999999999999999999=a") (read "#4611686018427387904=a")
                (read "#2305843009213693951=a") (read "#9223372036854775808r1") (read "#@99999999999999999999999 a")
                (read "#&9223372036854775808\"\"")))
  (print (condition-case error (eval form t) (error error))))
