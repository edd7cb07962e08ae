;;; -*- lexical-binding: t -*-
;; Compiled loops bind buffer-local variables, save editing state and insert, while hooks and watchers come and go.

(defvar-local level 0)
(defvar seen nil)

(defun visit (other i)
  (let ((level (1+ level)) (case-fold-search (= 0 (% i 2))))
    (save-excursion
      (save-restriction
        (narrow-to-region (max 1 (- (point-max) 5)) (point-max))
        (goto-char (point-min))
        (with-current-buffer other (setq level (+ level 2)))
        (+ level (if (looking-at ".*X") 1 0) (condition-case nil (progn (forward-char (% i 9)) 0) (end-of-buffer (point))))))))

(let ((other (generate-new-buffer "other")) (sum 0))
  (with-temp-buffer
    (dotimes (i 6000)
      (pcase i
        (3000 (add-hook 'after-change-functions (lambda (from &rest _) (push from seen)) nil t))
        (3002 (setq after-change-functions nil))
        (4000 (add-variable-watcher 'level (lambda (_ value &rest _) (when (< (length seen) 8) (push value seen))))))
      (insert ?x "ab")
      (setq sum (+ sum (visit other i))))
    (prin1 (list sum (buffer-size) level (buffer-local-value 'level other) (default-value 'level) seen))
    (terpri)))

;; The optimizer pops a slot that a handler needs and pushes another value in its place.
(prin1 (funcall (make-byte-code 257 (unibyte-string 192 49 10 0 136 193 194 64 48 135 136 135)
                                [(error) replaced 5] 4)
                'original))
(terpri)
