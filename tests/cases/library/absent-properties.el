;;; -*- lexical-binding: t -*-
;; A property that no run has is not searched for. Here each turns up in another way, after it was asked for in vain.
(defun report (key &optional text)
  (let ((start (if text 0 1)))
    (list key (get-text-property (+ start 3) key text)
          (next-single-property-change start key text) (next-single-property-change start key text 2)
          (previous-single-property-change (+ start 8) key text)
          (text-property-any start (+ start 8) key nil text) (text-property-any start start key nil text)
          (text-property-not-all start (+ start 8) key nil text))))

(dolist (change (list (lambda () (put-text-property 3 6 'late 1))
                      (lambda () (set-text-properties 3 6 '(late 2)))
                      (lambda () (goto-char 3) (insert (propertize "xyz" 'late 3)))
                      (lambda () (put 'kind 'late 4) (put-text-property 3 6 'category 'kind))
                      (lambda () (setcar (text-properties-at 4) 'late))
                      (lambda () (setq-local char-property-alias-alist '((late early))))
                      (lambda () (setq-local default-text-properties '(late 7)))))
  (with-temp-buffer
    (insert "ab" (propertize "cde" 'early t) "fghij")
    (print (report 'late))
    (funcall change)
    (print (list (report 'late) (report 'late (buffer-string)) (report 'late (concat (buffer-string) "k"))))))

(let* ((key (list 'no-symbol)) (text (concat "ab" (propertize "cde" key 1) "fghij")))
  (print (list (report key text) (report (list 'no-symbol) text))))
