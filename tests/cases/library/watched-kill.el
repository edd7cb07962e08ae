;;; -*- lexical-binding: t -*-
;; Which watchers hear of the end of a local value, and that the variables of other buffers stay as they were.
(defvar plain 1)
(dolist (variable '(buffer-file-name default-directory major-mode buffer-read-only buffer-undo-list mark-active
                    fill-column tab-width truncate-lines case-fold-search indent-tabs-mode plain))
  (let* ((seen nil)
         (watcher (lambda (_symbol _value operation _where) (push operation seen)))
         (before (list (symbol-value variable) (default-value variable))))
    (add-variable-watcher variable watcher)
    (dolist (end (list #'kill-buffer #'kill-all-local-variables (lambda () (kill-local-variable variable))))
      (with-temp-buffer
        (make-local-variable variable)
        (funcall end)
        (push (local-variable-p variable) seen)))
    (remove-variable-watcher variable watcher)
    (print (list variable (reverse seen) (local-variable-p variable)
                 (equal before (list (symbol-value variable) (default-value variable)))
                 (with-temp-buffer (local-variable-p variable))))))
