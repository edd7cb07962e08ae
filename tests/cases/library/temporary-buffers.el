;;; temporary-buffers.el --- a new buffer takes over a killed one's memory  -*- lexical-binding: t -*-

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
