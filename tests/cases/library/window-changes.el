;;; window-changes.el --- the window change functions of a redisplay  -*- lexical-binding: t -*-

(defmacro check (label &rest body)
  "Print LABEL and the value of BODY, or the error it signals, on one line."
  `(let ((check--value (condition-case err (progn ,@body) (error (list :error err))))
         (print-escape-newlines t)
         (print-escape-nonascii t)
         (print-escape-multibyte t)
         (print-escape-control-characters t))
     (princ ,label) (princ ": ") (prin1 check--value) (terpri)))

(defvar calls nil)
(defun watch (local)
  (dolist (hook '(window-buffer-change-functions window-size-change-functions window-selection-change-functions
                  window-state-change-functions window-configuration-change-hook window-state-change-hook))
    (add-hook hook (lambda (&optional subject) (push (list hook local (if (framep subject) 'frame subject)) calls)) nil local)))

(defmacro step (label &rest body)
  `(check ,label
          ,@body
          (setq calls nil)
          (let ((before (list (window-old-buffer) (window-old-pixel-height) (window-old-body-pixel-width)
                              (old-selected-window) (frame-old-selected-window)))
                (redisplay-skip-initial-frame nil))
            (redisplay)
            (format "%S" (list before (nreverse calls))))))

(watch nil)
(with-current-buffer (get-buffer-create "watched") (watch t))
(step "first")
(step "nothing")
(step "switch" (switch-to-buffer "watched"))
(step "split" (split-window))
(step "select" (other-window 1))
(step "resize" (enlarge-window 1))
(step "delete" (delete-other-windows))
(step "flag" (set-frame-window-state-change nil t))
(step "error" (add-hook 'window-buffer-change-functions #'car) (switch-to-buffer "other"))
