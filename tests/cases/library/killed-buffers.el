;;; killed-buffers.el --- killing buffers, and what they leave behind  -*- lexical-binding: t -*-

(let ((source (generate-new-buffer " source")) results)
  (with-current-buffer source (insert (make-string 20000 ?é)))
  (dolist (size '(20000 19000 12000 20000))
    (with-temp-buffer
      (insert-buffer-substring source 1 (1+ size))
      (push (list (buffer-size) (buffer-modified-p) deactivate-mark (point)) results)
      (goto-char 10)
      (insert (make-string 9000 ?x))
      (with-temp-buffer (insert (make-string 30000 ?y)))
      (push (md5 (current-buffer) nil nil 'utf-8) results)))
  (print results)
  ;; The text outlives an indirect buffer.
  (kill-buffer (make-indirect-buffer source " indirect"))
  (with-temp-buffer (insert (make-string 30000 ?z)))
  (print (with-current-buffer source (list (buffer-size) (char-after 15000))))
  ;; The first change has its hook.
  (with-temp-buffer
    (let ((first-change-hook (list (lambda () (print 'first)))))
      (insert-buffer-substring source 1 5)
      (print (buffer-string)))))

;; A buffer that its own hook kills gives way to one that no window shows.
(with-temp-buffer
  (insert (make-string 20000 ?a))
  (add-hook 'after-change-functions (lambda (&rest _) (kill-buffer)) nil t)
  (insert "b")
  (print (buffer-name)))

;; A killed buffer keeps the variables that every buffer has, its size and its ticks.
(let ((buffer (generate-new-buffer "killed")))
  (with-current-buffer buffer
    (emacs-lisp-mode)
    (insert "abc")
    (setq default-directory "/folder/" buffer-read-only t fill-column 3 buffer-invisibility-spec '(hidden)))
  (kill-buffer buffer)
  (print (list (buffer-local-variables buffer) (buffer-size buffer) (buffer-modified-p buffer))))

;; A frame orders the list of buffers.
(switch-to-buffer "shown")
(switch-to-buffer "buried")
(bury-buffer)
(get-buffer-create "later")
(dolist (frame (list nil (selected-frame)))
  (print (seq-filter (lambda (name) (member name '("shown" "buried" "later"))) (mapcar #'buffer-name (buffer-list frame)))))

(with-temp-buffer
  (setq-local first 1 second 2)
  (print (mapcar #'car (buffer-local-variables)))
  (setq-local fill-column 3 third 3 tab-width 2 case-fold-search nil)
  (print (mapcar #'car (buffer-local-variables))))

;; A window stays with its buffer when that gets another text.
(let ((other (generate-new-buffer "other")))
  (with-current-buffer other (insert "other text"))
  (switch-to-buffer "swapped")
  (insert "abc")
  (set-window-start nil 2)
  (set-mark 1)
  (buffer-swap-text other)
  (print (list mark-active (buffer-local-value 'mark-active other)))
  (kill-buffer other)
  (print (list (window-start) (window-point))))

;; A saved restriction follows its text.
(with-temp-buffer
  (let ((other (generate-new-buffer "other")))
    (insert "abc")
    (narrow-to-region 1 2)
    (save-restriction (widen) (buffer-swap-text other))
    (print (list (point-max) (with-current-buffer other (point-max))))))

;; The last buffer that could be shown gives way to a new *scratch*, which the library fills.
(with-temp-buffer
  (dolist (buffer (buffer-list))
    (unless (string-prefix-p " " (buffer-name buffer)) (kill-buffer buffer)))
  (kill-buffer "*scratch*")
  (with-current-buffer (window-buffer)
    (print (list (buffer-name) major-mode (> (buffer-size) 100) (window-start)))))
