;;; printing-elsewhere.el --- printing to a buffer that is not current heeds that buffer's variables  -*- lexical-binding: t -*-

(defvar changes nil)

(dolist (prepare (list #'ignore #'buffer-enable-undo #'read-only-mode (lambda () (set-buffer-multibyte nil))
                       (lambda () (narrow-to-region 2 3))
                       (lambda () (add-hook 'after-change-functions (lambda (&rest change) (push change changes)) nil t))))
  (let* ((other (generate-new-buffer " other"))
         (marker (with-current-buffer other (insert "aéc") (funcall prepare) (goto-char (point-min)) (point-max-marker))))
    (with-temp-buffer
      (setq buffer-read-only t changes nil)
      (let ((outcome (condition-case problem (dotimes (number 3) (prin1 (list number "ü") other) (princ "-" other))
                       (error (car problem)))))
        (print (list outcome (buffer-string) changes (marker-position marker)
                     (with-current-buffer other (list (append (buffer-string) nil) (point) (point-max) buffer-undo-list))))))
    (kill-buffer other)))
