;;; What a change of text properties tells the undo list and the hooks.  -*- lexical-binding: t -*-

(dolist (form '((add-text-properties 1 3 '(b 5 x 1 a 6 y 2))
                (put-text-property 2 5 'a 2)
                (set-text-properties 1 3 '(b 5 x 1 a 1 y 2))
                (set-text-properties 1 3 '(c 3 b 2 a 1))
                (set-text-properties 4 5 nil)
                (set-text-properties 4 4 nil)
                (remove-text-properties 1 3 '(a nil c nil))
                (remove-text-properties 1 3 '(c nil a nil))
                (remove-list-of-text-properties 1 3 '(a c b))
                (progn (goto-char 2) (json-insert [1]))
                (progn (sort-lines t 1 (point-max)) (put-text-property 1 (point-max) 'all t))))
  (with-temp-buffer
    (insert "ab\nc\nd\ne")
    (add-text-properties 1 3 '(a 1 b 2 c 3))
    (setq buffer-undo-list nil)
    (set-buffer-modified-p nil)
    (let (changes)
      (add-hook 'after-change-functions (lambda (&rest change) (push change changes)) nil t)
      (prin1 (list form (eval form t) (buffer-modified-p) changes (buffer-string) buffer-undo-list))
      (terpri))))

;; Setting the properties of a part of a run does not record what that had.
(dolist (plist '(nil (a 1) (b 2 c 3)))
  (dolist (range '((1 9) (2 3) (2 4) (2 7) (4 5) (4 6) (4 8) (3 11)))
    (with-temp-buffer
      (insert #("abcdefghij" 0 3 (a 1) 3 5 (a 2 b 2) 5 8 (c nil)))
      (buffer-enable-undo)
      (set-text-properties (car range) (cadr range) plist)
      (print (list buffer-undo-list (buffer-string))))))
