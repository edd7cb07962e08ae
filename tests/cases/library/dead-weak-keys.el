;;; dead-weak-keys.el --- an equal key finds no entry whose own key died long ago  -*- lexical-binding: t -*-

(defvar table (make-hash-table :test #'equal :weakness 'key))
(defvar kept (list 'kept))

(puthash kept t table)
(dotimes (number 100) (puthash (list 'dropped number) t table))
(dotimes (_ 3000) (make-vector 3000 nil))

;; A stale word on the stack may keep a few.
(print (< (seq-count (lambda (number) (gethash (list 'dropped number) table)) (number-sequence 0 99)) 10))
(print (gethash (list 'kept) table))
