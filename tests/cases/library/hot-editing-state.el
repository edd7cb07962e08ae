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

;; Source that saves editing state is compiled, and restores it however it is left.
(defun hot-saving (other n)
  (catch 'done
    (save-current-buffer
      (save-excursion
        (save-restriction
          (narrow-to-region 2 5)
          (goto-char (point-max))
          (when (zerop (% n 3)) (throw 'done (point)))
          (set-buffer other)
          (if (zerop (% n 5)) (car n) (buffer-size)))))))

(with-temp-buffer
  (insert "abcdefgh")
  (let ((other (generate-new-buffer " other")) (sum 0))
    (dotimes (n 3000)
      (goto-char (1+ (% n 8)))
      (setq sum (+ sum (condition-case nil (hot-saving other n) (error 100)) (point) (point-max))))
    (princ (format "%d\n" sum))))
