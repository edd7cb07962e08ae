;;; `get' under a long `overriding-plist-environment' that hot code changes.  -*- lexical-binding: t -*-

(defvar overriding-plist-environment nil)
(defvar entries nil)
(dotimes (i 200) (push (list (intern (format "filler-%d" i)) 'colour i) entries))
(defvar spare (list 'spare 'colour 'spare-colour))
(defvar spare-tail (list (list 'tailed 'colour 'tail-colour)))
(put 'absent 'colour 'own)

(defun rename (entry) (setcar entry 'absent))
(defun make-true (entry) (setcar entry t))

(defun show ()
  (print (mapcar (lambda (symbol) (get symbol 'colour)) '(absent spare tailed filler-0 filler-150 fresh t))))

(defun after (change)
  (garbage-collect)
  (dotimes (_ 30) (get 'absent 'colour))
  (funcall change)
  (show))

(let ((overriding-plist-environment entries)
      (decoy (list nil)))
  (after #'ignore)
  (after (lambda () (push (list 'fresh 'colour 'young) overriding-plist-environment)))
  ;; Only the last round stores into the list, and by then the store is machine code.
  (after (lambda () (dotimes (i 3000) (rename (if (< i 2999) decoy (nth 100 entries))))))
  (let ((victims (make-vector 3000 decoy)))
    (setcar (nth 100 entries) 'filler-99)
    (aset victims 2999 (nth 110 entries))
    (after (lambda () (dotimes (i 3000) (rename (aref victims i)))))
    (aset victims 2999 (nth 120 entries))
    (after (lambda () (dotimes (i 3000) (make-true (aref victims i))))))
  (after (lambda () (setcar (nthcdr 130 entries) spare)))
  (after (lambda () (setcdr (nthcdr 199 entries) spare-tail)))
  (after (lambda () (setcdr (nthcdr 140 entries) nil))))
(show)

;; The same with entries that no collection has seen, and that hold the only reference to their values.
(let ((overriding-plist-environment nil) (found 0))
  (dotimes (i 400)
    (push (list (make-symbol "filler") 'colour (format "colour %d" i)) overriding-plist-environment)
    (dotimes (_ 12) (when (stringp (get 'absent 'colour)) (setq found (1+ found))))
    (let ((entry (nth (/ i 2) overriding-plist-environment)))
      (setcar entry 'absent)
      (when (stringp (get 'absent 'colour)) (setq found (+ found 1000)))
      (setcar entry 'gone)))
  (garbage-collect)
  (print (list found (nth 2 (car overriding-plist-environment)) (get 'gone 'colour))))
